"""Follows one call of a graph: the program's own, or a subgraph's."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.types import Command

from forkpoint.integrations import printed_output
from forkpoint.integrations.langgraph import model_text, snapshots, step_summaries, untracked_channels
from forkpoint.integrations.langgraph.internals.observed_loops import ObservedLoop
from forkpoint.integrations.langgraph.internals.tasks import RunningTask
from forkpoint.integrations.langgraph.observing import drawings, questions
from forkpoint.integrations.langgraph.saver import kept_metadata
from forkpoint.masking import SECRETS
from forkpoint.recording import context
from forkpoint.recording.context import Context, here
from forkpoint.recording.guest_session import AgentCall, Begin, GuestSession, SkippedCall, is_top_level
from forkpoint.recording.steps import Scope, Task
from forkpoint.recording.timeline import NewCheckpoint, Snapshot
from forkpoint.store import langgraph_names, variable_changes
from forkpoint.store.checkpoints import SubgraphCall, TaskWrite
from forkpoint.store.runs import RunFacts


def observe(begin: Begin, loop: ObservedLoop) -> GraphObserver | SkippedGraph | None:
    """None leaves the graph's calls to the step around it, if there is one."""
    if is_top_level():
        if loop.is_nested:  # in a step that has ended, or that began before the recording did
            return None
        begun = begin(lambda: _call_of(loop))
        return _entered(begun, loop, None) if begun else SkippedGraph()
    session, task = here().session, here().task
    if not (isinstance(session, GuestSession) and session.is_open and task):
        return None
    for call in here().live_calls:
        call.ran_graph = True
    return _entered(session, loop, task) if loop.is_nested else None


def _call_of(loop: ObservedLoop) -> AgentCall:
    is_resumed = loop.has_past and (loop.input is None or isinstance(loop.input, Command))
    follows = loop.checkpoint_id if loop.has_past and not loop.changes_state else None
    return AgentCall(
        "langgraph", loop.graph, loop.input, loop.settings(), loop.context, follows, is_resumed, loop.is_async
    )


def _entered(session: GuestSession, loop: ObservedLoop, task: Task | None) -> GraphObserver:
    observer = GraphObserver(session, loop, task is None)
    with session.guard():
        observer.enter(task)
    return observer


class GraphObserver:
    def __init__(self, session: GuestSession, loop: ObservedLoop, is_root: bool) -> None:
        self._session, self._loop, self._is_root = session, loop, is_root
        self._scope: Scope | None = None  # None for a subgraph without checkpoints
        self._tasks: dict[str, Task] = {}  # those that are running, by namespace
        self._around: Task | None = None
        self._has_begun = False

    def enter(self, task: Task | None) -> None:
        session, loop, self._around = self._session, self._loop, task
        has_memory, callee = loop.graph.checkpointer is True, snapshots.callee_of(list(loop.graph.nodes))
        if task is None:
            slot, session.store = SubgraphCall(callee), loop.store
        elif has_memory or not (
            loop.graph.checkpointer is False or task.is_unrecorded or task.scope.kind != "langgraph"
        ):
            last = loop.namespace.rpartition("|")[2]
            slot = snapshots.subgraph_call(session, task, callee, loop.input, int(last) if last.isdigit() else 0, None)
        else:
            return
        links = snapshots.links_of(session, task, session.emptied)
        scope = self._scope = Scope(loop.namespace, "langgraph", task, here().calls if task else (), slot, links)
        scope.step, scope.started, scope.budget_from = loop.checkpoint_id, session.clock(), loop.step
        scope.finished_tasks, scope.said = loop.finished_calls, lambda: model_text.in_state(loop.values())
        session.activity.enter(scope)
        session.variables.entered(scope, loop.has_past and loop.is_resuming)
        if (name := "|".join(scope.names)) not in session.writer.saved.graphs:
            with session.writer.commit():
                session.writer.add_facts(RunFacts(graphs={name: drawings.of(loop.graph)}))
        if task and has_memory and loop.has_past and not loop.is_resuming and loop.namespace not in session.remembered:
            self._add_loaded(is_shown=False)  # what it remembers from before this recording
            scope.info = None
        if has_memory:
            session.remembered.add(loop.namespace)

    def began(self) -> None:
        if self._scope and not self._has_begun and self._session.is_open:
            with self._session.guard():
                self._add_loaded(is_shown=True)
                loaded = self._loop.loaded_writes()
                for task, writes in loaded.items():
                    self._add_writes(task, writes)
                if self._loop.untracked_channels():
                    self._session.emptied[self._scope.namespace, self._scope.step] = sorted(loaded)
        self._has_begun = True

    def _add_loaded(self, is_shown: bool) -> None:
        """The checkpoint that it goes on from, which the program's own checkpointer gave it."""
        assert self._scope
        snapshot = self._session.variables.added_to(snapshots.take(self._session, self._loop, self._scope, True))
        info = replace(snapshot.info, has_untracked=False)
        self._add(replace(snapshot, shown=snapshot.shown and is_shown, gist="", info=info), None)

    def checkpointing(self, source: str) -> Callable[[], None]:
        session, scope, snapshot = self._session, self._scope, None
        if scope and session.is_open and (self._has_begun or source == "input"):  # `began` sees to any other
            with session.guard():
                parent, self._has_begun = scope.step if scope.info else None, True
                snapshot = session.variables.added_to(snapshots.take(session, self._loop, scope, source == "input"))

        def add() -> None:
            if snapshot:
                with session.guard():
                    self._add(snapshot, parent)

        return add

    def _add(self, snapshot: Snapshot, parent: str | None) -> None:
        metadata = kept_metadata(self._loop.metadata)
        metadata["parents"] = dict(metadata["parents"] or {})
        self._session.timeline.add(NewCheckpoint(snapshot, self._loop.bookkeeping(), metadata, parent))
        snapshot.scope.started = self._session.clock()

    def wrote(self, task: str, writes: Sequence[tuple[str, Any]]) -> None:
        if self._scope and self._has_begun and self._session.is_open:
            with self._session.guard():
                self._add_writes(task, writes)

    def _add_writes(self, task: str, writes: Sequence[tuple[str, Any]]) -> None:
        assert self._scope
        codec, path = self._session.codec, self._loop.path_of(task)
        if channels := self._scope.layout.untracked if self._scope.layout else self._loop.untracked_channels():
            writes = untracked_channels.UntrackedEncoder(codec, channels).writes(writes)
        encode = codec.encoder().exact
        by_index = {WRITES_IDX_MAP.get(name, at): (name, it) for at, (name, it) in enumerate(list(writes))}
        if cells := [TaskWrite(task, path, at, name, encode(it)) for at, (name, it) in by_index.items()]:
            changes = self._session.variables.of_task(task)
            if changes and langgraph_names.is_final({name for name, _ in writes}):
                cells.append(TaskWrite(task, path, len(writes), variable_changes.CHANNEL, changes))
            self._session.writer.add_writes_later(self._scope.namespace, self._scope.step, cells)

    @contextmanager
    def running(self, describe: Callable[[], RunningTask]) -> Iterator[None]:
        session, stack, task = self._session, ExitStack(), None
        if context.own_session() is not session:
            stack.enter_context(context.entered(Context(session)))
        if session.is_open:
            with session.guard():
                task = self._task(running := describe())
                snapshots.note_places(session, task, running)
                stack.enter_context(session.variables.running(task, running.runnable))
                stack.enter_context(session.activity.running(task))
                self._tasks[task.namespace] = task
                session.output.began()
                printed_output.listen()
        try:
            yield
        except BaseException as error:
            if task and session.is_open:
                with session.guard():
                    _note(session, task, error)
            raise
        finally:
            if task:
                self._tasks.pop(task.namespace, None)
                with session.guard():
                    SECRETS.learn_what_a_step_set()
            with suppress(ValueError):  # the garbage collector ends it, in another context
                stack.close()

    def _task(self, running: RunningTask) -> Task:
        if self._scope and not running.is_call:
            return snapshots.task_of(running, self._scope, None)
        caller = here().task or self._around or next(reversed([*self._tasks.values()]), None)
        return snapshots.task_of(running, self._scope, caller)

    def ended(self, error: BaseException | None) -> None:
        session, scope = self._session, self._scope
        with session.guard():
            if scope:
                session.activity.leave(scope)
                session.variables.left(scope)
                scope.finished_tasks, scope.said = list, str  # they would keep the program's state alive
            if self._is_root and session.is_open:
                self._end_run(error)
        if self._is_root:
            session.close()

    def _end_run(self, error: BaseException | None) -> None:
        session, info = self._session, self._scope and self._scope.info
        if isinstance(error, GraphInterrupt) and error.args and error.args[0]:
            questions.ask(session, error.args[0])
            session.stop("waiting")
        elif isinstance(error, Exception) and not isinstance(error, GraphBubbleUp):
            session.fail(error)
        elif error is None or (info and not info.next):
            session.finish(self._loop.output, step_summaries.of_output(self._loop.output))
        else:
            session.stop("paused" if isinstance(error, GraphBubbleUp) else "cancelled")


def _note(session: GuestSession, task: Task, error: BaseException) -> None:
    if isinstance(error, GraphInterrupt):
        questions.passed(session, task, error)
    elif not isinstance(error, (GraphBubbleUp, asyncio.CancelledError, GeneratorExit)):
        session.report(error)


class SkippedGraph:
    """One that is not recorded."""

    def __init__(self) -> None:
        self._call = SkippedCall()

    def began(self) -> None:
        pass

    def checkpointing(self, source: str) -> Callable[[], None]:
        return lambda: None

    def wrote(self, task: str, writes: Sequence[tuple[str, Any]]) -> None:
        pass

    def running(self, describe: Callable[[], RunningTask]) -> AbstractContextManager[None]:
        return self._call.entered()

    def ended(self, error: BaseException | None) -> None:
        self._call.has_ended = True
