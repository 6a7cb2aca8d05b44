"""Follows every graph on the run's saver: its scopes, its tasks and its checkpoints."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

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
    shared_objects,
    snapshots,
    state_layout,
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
from forkpoint.recording.timeline import NewCheckpoint
from forkpoint.store import langgraph_names
from forkpoint.store.checkpoints import CheckpointInfo, StoredCheckpoint, SubgraphCall
from forkpoint.store.run_options import EditedResult


@dataclass(frozen=True)
class GraphCall:
    kind: str
    task: Task | None
    slot: SubgraphCall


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
        callee, index = driver["agent"] if driver else snapshots.callee_of(nodes), internals.next_slot(config)
        if index is None or task is None:
            return GraphCall(kind, None, SubgraphCall(callee))
        wanted = snapshots.subgraph_call(self._session, task, callee, input, index, driver)
        return GraphCall(kind, task, subgraph_calls.claim(self._session, task, wanted, internals.is_resuming(config)))

    def loading(self, checkpoint: Any, channels: dict[str, Any]) -> None:
        graph_changes.fit(checkpoint, channels)

    def entered(self, loop: Loop, call: GraphCall) -> Scope:
        session, info = self._session, CheckpointInfo.of(loop.metadata)
        links = snapshots.links_of(session, call.task, session.emptied)
        scope = Scope(loop.namespace, call.kind, call.task, here().calls, call.slot, links)
        scope.step, scope.info, scope.started = loop.checkpoint_id, info, session.clock()
        scope.finished_tasks, scope.said = loop.finished_calls, lambda: model_text.in_state(loop.values())
        place, goes_on, resumes = (loop.namespace, call.task.namespace if call.task else None), False, False
        if info and call.task and [link.task for link in info.links[-1:]] != [call.task.namespace]:
            loop.start_afresh()  # a subgraph with its own memory: that checkpoint is from an earlier call
        elif info and (loop.is_resuming if call.task else loop.input is None or isinstance(loop.input, Command)):
            stored = StoredCheckpoint(session.run.id, loop.namespace, loop.checkpoint, loop.metadata, info)
            graph_changes.check_joins(session.reader, loop.channels, stored, loop.checkpoint["channel_values"])
            # Without Forkpoint, only an interrupt or a retry would have made the graph stop here and start again.
            goes_on, resumes = not session.was_interrupted and place not in self._session.entered, True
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
        session.graph_variables.entered(scope, loop.checkpoint["channel_values"], resumes)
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
            loop.set_values(shared_objects.share_again(self._session.codec, values))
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
        self._session.graph_variables.left(scope)
        self._session.shared_objects.pop(scope, None)
        self._session.activity.leave(scope)

    def skipping(self, scope: Scope, task: str) -> None:
        self._session.graph_variables.skipping(scope, task)

    @contextmanager
    def running(self, running: RunningTask) -> Iterator[None]:
        if not self.is_ours(running.checkpointer):
            yield
            return
        session = self._session
        scope = None if running.is_call else session.activity.scopes.get(running.graph)
        caller = None if scope else session.activity.task()  # of a `@task`, or of a graph without checkpoints
        task = snapshots.task_of(running, scope, caller)
        variables = session.graph_variables.running(task, running)
        with variables, session.activity.running(task), run_files.running(session, task):
            session.output.began()
            snapshots.note_places(session, task, running)
            try:
                try:
                    yield
                finally:
                    SECRETS.learn_what_a_step_set()
                    session.after_task()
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
        snapshot, parent = snapshots.take(session, loop, scope, source == "input"), loop.parent_id()
        snapshot = session.graph_variables.with_variables(snapshot)
        if scope.kind == "langgraph":
            snapshot = session.shared_objects[scope].added_to(snapshot, loop.values())
        session.saver.skip(scope.namespace, loop.step)
        return lambda: functools.partial(
            _store, session, NewCheckpoint(snapshot, loop.bookkeeping(), kept_metadata(loop.metadata), parent)
        )


def _store(session: GraphSession, new: NewCheckpoint) -> None:
    scope = new.snapshot.scope
    session.timeline.add(new)
    session.saver.single_steps[scope.namespace] = scope.step if len(new.snapshot.info.next) == 1 else ""
    scope.started = session.clock()


def _check_used(session: GraphSession, answer: EditedResult) -> None:
    is_try = session.run.replay.prompt and session.run.replay.prompt.is_try
    outcome = "nothing was sent" if is_try else "the edited result was never used"
    if is_try or not any(
        it.original == answer.original and it.source == "stub" for it in session.reader.reused_calls(session.run.id)
    ):
        raise RestoreError(
            f"The step ran again without making the same call of {answer.name}, so {outcome}."
            " Its code, or what it reads from outside, has changed."
        )
