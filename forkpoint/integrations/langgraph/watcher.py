"""Follows every graph on the run's saver: its scopes, its tasks and its checkpoints."""

from __future__ import annotations

import asyncio
import functools
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from langgraph.constants import START
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import Command

from forkpoint.approvals.approval_queue import without_blocking
from forkpoint.errors import RestoreError
from forkpoint.integrations.files import run_files
from forkpoint.integrations.langgraph import (
    graph_changes,
    held_nodes,
    internals,
    model_text,
    state_layout,
    step_summaries,
    subgraph_calls,
    untracked_channels,
)
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.langgraph.internals.interrupts import Interruption
from forkpoint.integrations.langgraph.internals.loops import Loop
from forkpoint.integrations.langgraph.internals.tasks import RunningTask, TaskOverride
from forkpoint.integrations.langgraph.saver import kept_metadata
from forkpoint.masking import SECRETS
from forkpoint.recording.context import here
from forkpoint.recording.steps import Scope, Task
from forkpoint.recording.timeline import NewCheckpoint, Snapshot
from forkpoint.store import langgraph_names
from forkpoint.store.checkpoints import CheckpointInfo, EnclosingTask, StoredCheckpoint, SubgraphCall
from forkpoint.store.run_options import EditedResult
from forkpoint.text import printable
from forkpoint.values.blobs import digest


@dataclass(frozen=True)
class GraphCall:
    kind: str
    task: Task | None
    slot: SubgraphCall


def callee_of(nodes: list[str]) -> str:
    """Names a graph by its nodes: most graphs have no name of their own."""
    return json.dumps(sorted(nodes))


class GraphWatcher:
    @property
    def _session(self) -> GraphSession:
        session = GraphSession.current()
        assert session
        return session

    def is_ours(self, checkpointer: Any) -> bool:
        session = GraphSession.current()
        return session is not None and checkpointer is session.saver

    def starting_graph(self) -> None:
        for call in here().live_calls:
            call.ran_graph = True

    def is_given_run_id(self, run_id: Any) -> bool:
        session = GraphSession.current()
        return session is not None and run_id == session.given_run_id

    def draws_no_random(self, call: GraphCall) -> bool:
        return call.kind == "smolagents"

    def calling(self, nodes: list[str], channels: list[str], input: Any, config: Any) -> GraphCall | None:
        """None for a graph that is not recorded: within one without checkpoints, it has a new namespace each time."""
        kind, task = "smolagents" if state_layout.DRIVER in channels else "langgraph", self._session.activity.task()
        if task and task.is_unrecorded and kind == "langgraph" and not internals.has_memory(config):
            return None
        driver = input[state_layout.DRIVER] if kind == "smolagents" and input else None
        callee, index = driver["agent"] if driver else callee_of(nodes), internals.next_slot(config)
        if index is None or task is None:
            return GraphCall(kind, None, SubgraphCall(callee))
        asked = json.dumps(self._session.codec.look(input["task"] if driver else input), sort_keys=True)
        calls = here().calls
        # Under an agent's step, which has no name worth showing, a scope is named after what was called.
        shown = [] if task.names else [callee] if driver else [calls[-1].name if calls else "graph"]
        wanted = SubgraphCall(
            callee, digest(asked.encode()), list(map(str, calls)), shown, index, driver["identity"] if driver else ""
        )
        return GraphCall(kind, task, subgraph_calls.claim(self._session, task, wanted, internals.is_resuming(config)))

    def loading(self, checkpoint: Any, channels: dict[str, Any]) -> None:
        graph_changes.fit(checkpoint, channels)

    def entered(self, loop: Loop, call: GraphCall) -> Scope:
        session, info = self._session, CheckpointInfo.of(loop.metadata)
        scope = Scope(loop.namespace, call.kind, call.task, here().calls, call.slot, self._links(call.task))
        scope.step, scope.info, scope.started = loop.checkpoint_id, info, session.clock()
        scope.finished_tasks, scope.said = loop.finished_calls, lambda: model_text.in_state(loop.values())
        place, goes_on = (loop.namespace, call.task.namespace if call.task else None), False
        if info and call.task and [link.task for link in info.links[-1:]] != [call.task.namespace]:
            loop.start_afresh()  # a subgraph with its own memory: that checkpoint is from an earlier call
        elif info and (loop.is_resuming if call.task else loop.input is None or isinstance(loop.input, Command)):
            stored = StoredCheckpoint(session.run.id, loop.namespace, loop.checkpoint, loop.metadata, info)
            graph_changes.check_joins(session.reader, loop.channels, stored, loop.checkpoint["channel_values"])
            # Without Forkpoint, only an interrupt or a retry would have made the graph stop here and start again.
            goes_on = not session.was_interrupted and place not in self._session.entered
        self._session.entered.add(place)
        if info:
            self._restore(loop, scope, info, goes_on)
        if info and info.number is not None and (call.task is None or loop.is_resuming):
            scope.shown = info.state
        if scope.budget_from is None:
            scope.budget_from = loop.step
        if call.kind == "smolagents":
            loop.lift_limit()
        if session.fork_scope and session.fork_scope[0] == scope.namespace:
            session.fork_scope = None
        if info and call.task:
            run_files.resume(session, scope)
        session.activity.enter(scope)
        return scope

    def _restore(self, loop: Loop, scope: Scope, info: CheckpointInfo, goes_on: bool) -> None:
        """A graph that goes on as if it had never stopped gets back what LangGraph keeps only in memory."""
        values = loop.checkpoint["channel_values"]
        graph_changes.check_values(loop.channels, info, values)
        if goes_on:
            loop.count_limit_from(info.budget_from)
            loop.keep_finished_tasks()
            scope.budget_from = info.budget_from
        if goes_on and info.has_untracked:
            loop.restore_untracked(untracked_channels.among(values))
        else:
            self._session.emptied[scope.namespace, scope.step] = loop.forget_untracked(
                info.emptied if goes_on else None
            )

    def writing(self, loop: Loop, task: str, writes: Sequence[tuple[str, Any]]) -> None:
        channels, session = loop.untracked_channels(), self._session
        if channels and any(name in (*channels, langgraph_names.SENDS) for name, _ in writes):
            session.saver.expect_writes(
                task, lambda: untracked_channels.UntrackedEncoder(session.codec, channels).writes(writes)
            )

    def left(self, scope: Scope) -> None:
        self._session.activity.leave(scope)

    @contextmanager
    def running(self, running: RunningTask) -> Iterator[None]:
        if not self.is_ours(running.checkpointer):
            yield
            return
        session = self._session
        scope = None if running.is_call else session.activity.scopes.get(running.graph)
        caller = None if scope else session.activity.task()  # of a `@task`, or of a graph without checkpoints
        scope = caller.scope if caller else scope
        assert scope
        is_unrecorded = caller is not None and (not running.is_call or caller.is_unrecorded)
        task = Task(running.id, running.namespace, running.name, scope, caller, running.answers, is_unrecorded)
        task.path = digest(ascii([task.around and task.around.path, running.path]).encode())[:12]
        with session.activity.running(task), run_files.running(session, task):
            session.output.began()
            try:
                try:
                    yield
                finally:
                    SECRETS.learn_what_a_step_set()
            except GraphInterrupt as error:
                session.questions.passed(task, error)
                raise
            except (GraphBubbleUp, asyncio.CancelledError):
                raise
            except BaseException as error:
                session.report(error)
                raise

    def is_held(self, running: RunningTask) -> bool:
        return held_nodes.is_held(running)

    def hold(self, running: RunningTask) -> AbstractContextManager[TaskOverride]:
        return held_nodes.hold(running)

    async def hold_later(self, running: RunningTask) -> AbstractContextManager[TaskOverride]:
        return await without_blocking(lambda: held_nodes.hold(running))

    def interrupted(self, interruption: Interruption) -> Any:
        task = self._session.activity.task()
        assert task
        return self._session.questions.answer(task, interruption)

    def checkpointing(self, loop: Loop, scope: Scope, source: str) -> Callable[[], Callable[[], None]]:
        session = self._session
        if session.fork_scope and scope.namespace in session.fork_scope[1]:
            raise RestoreError(
                "The step around the fork point ran again without calling the same subgraph or agent, so the"
                " fork could not go on from there. Fork from the checkpoint before that step instead."
            )
        if (answer := session.run.replay.answer) and scope.step == answer.step:
            _check_used(session, answer)
        if scope.task is None and scope.info:
            session.approvals.withdraw_left_over()
        snapshot, parent = self._snapshot(loop, scope, source == "input"), loop.parent_id()
        session.saver.skip(scope.namespace, loop.step)
        return lambda: functools.partial(
            _store, session, NewCheckpoint(snapshot, loop.bookkeeping(), kept_metadata(loop.metadata), parent)
        )

    def _snapshot(self, loop: Loop, scope: Scope, is_input: bool) -> Snapshot:
        session, values, channels = self._session, loop.values(), loop.channels
        seconds = None if is_input else session.clock() - scope.started
        keys, input_keys = state_layout.state_keys(channels), state_layout.input_keys(channels, values)
        encoder = session.codec.encoder()
        shown = {
            key: encoder.field(key, value) for key, value in state_layout.state_of(values, keys, input_keys).items()
        }
        cells = {key: cell for key, cell in shown.items() if key in keys and key not in input_keys}
        hidden, keeper = (
            session.codec.encoder(),
            untracked_channels.UntrackedEncoder(session.codec, loop.untracked_channels()),
        )
        if langgraph_names.SENDS in values:
            values[langgraph_names.SENDS] = list(map(keeper.send, values[langgraph_names.SENDS]))
        cells.update({key: hidden.field(key, value) for key, value in values.items() if key not in cells})
        lost = encoder.lost + [
            item for item in hidden.lost if item[0].startswith((f"/{state_layout.DRIVER}", "/__pregel"))
        ]
        cells.update(keeper.cells(loop.untracked()))
        lost += keeper.lost.items()
        finished = [] if is_input else loop.finished()
        ran, following = [name for name, _ in finished], loop.next()
        if scope.kind == "smolagents":
            ran, gist = [name for name in ran if name != START], values.get(state_layout.DRIVER, {}).get("gist", "")
        else:
            changed = [key for key in keys if cells.get(key) != scope.cells.get(key) or ran == [START]]
            writes = [write for _, writes in finished for write in writes if write[0] in changed]
            gist = step_summaries.of_writes(_input_writes(values.get(START)) if is_input else writes)
        scope.cells, stops = cells, loop.stops_between(ran, following)
        assert scope.budget_from is not None
        info = CheckpointInfo(
            kind=scope.kind,
            number=None,
            born="" if is_input or scope.info is None else scope.info.born,
            budget_from=scope.budget_from,
            state=encoder.record(shown),
            keys=keys,
            input_keys=input_keys,
            ran=ran,
            next=following,
            lost=[[printable(path), name] for path, name in lost],
            slot=scope.slot,
            links=[replace(link, has_untracked=False, emptied=None) for link in scope.links] if stops else scope.links,
            failed=[] if is_input else loop.failed(),
            channels=graph_changes.kinds_in(channels),
            has_untracked=not stops,
        )
        # A subgraph's input is on the timeline once, as the state after `__start__`.
        is_plumbing = following == [START] and (scope.task is not None or scope.kind == "smolagents")
        sends = cells[langgraph_names.SENDS] if values.get(langgraph_names.SENDS) else None
        step = "" if is_input else scope.step
        return Snapshot(scope, cells, info, not is_plumbing, step, gist, seconds, sends, stops)

    def _links(self, task: Task | None) -> list[EnclosingTask]:
        if task is None:
            return []
        scope, answers = task.scope, task.answers()
        cell = self._session.codec.encoder().exact(answers) if answers else None
        link = EnclosingTask(
            scope.namespace, scope.step, task.namespace, task.id, cell, scope.finished_tasks(), dict(task.store_uses)
        )
        emptied = self._session.emptied.get((scope.namespace, scope.step))
        link = replace(link, has_untracked=emptied is None, emptied=emptied, is_unrecorded=task.is_unrecorded)
        return [*(self._links(task.caller) if task.caller else scope.links), link]


def _store(session: GraphSession, new: NewCheckpoint) -> None:
    scope = new.snapshot.scope
    session.timeline.add(new)
    session.saver.single_steps[scope.namespace] = scope.step if len(new.snapshot.info.next) == 1 else ""
    scope.started = session.clock()


def _check_used(session: GraphSession, answer: EditedResult) -> None:
    if not any(
        it.original == answer.original and it.source == "stub" for it in session.reader.reused_calls(session.run.id)
    ):
        raise RestoreError(
            f"The step ran again without making the same call of {answer.name}, so the edited result was never used."
            " Its code, or what it reads from outside, has changed."
        )


def _input_writes(pending: Any) -> list[tuple[str, Any]]:
    if not isinstance(pending, dict):
        return [(START, pending)]
    return [(str(key), value) for key, value in pending.items()]
