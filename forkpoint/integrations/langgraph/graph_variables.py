"""Keeps the project's variables with a graph's checkpoints and its tasks' writes, and gets them back from there."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from forkpoint.integrations import stdlib
from forkpoint.integrations.langgraph.internals.tasks import RunningTask
from forkpoint.integrations.stdlib import imports
from forkpoint.recording import profile_hook
from forkpoint.recording.steps import Scope, Task
from forkpoint.recording.timeline import Snapshot
from forkpoint.recording.variables.authors import Author
from forkpoint.recording.variables.tracker import VariableTracker
from forkpoint.store import langgraph_names, variable_changes
from forkpoint.store.checkpoints import TaskWrite
from forkpoint.store.protocols import Writer
from forkpoint.store.variable_changes import CHANNEL, VariableChange
from forkpoint.values.encoder import EncodedValue

FIRST_INDEX = 1000  # among the writes of no task, well after LangGraph's own


class GraphVariables:
    def __init__(self, writer: Writer, tracker: VariableTracker) -> None:
        self._writer, self._codec, self._tracker = writer, writer.codec, tracker
        self._agent: Any = None
        self._is_restored = False
        self._of_ended: dict[str, list[VariableChange]] = {}  # by task, until its writes are stored
        # What came with the writes of a checkpoint, by its id. Each has its task, and whether that is a `@task`.
        self._stored: dict[str, list[tuple[str, bool, str]]] = {}

    def begin(self, agent: Any, folders: list[str]) -> None:
        self._agent = agent
        self._tracker.begin(agent, folders, is_of_program=self._writer.run.recipe is not None)
        imports.patch(stdlib.PATCHES, self._tracker.importing)

    def entered(self, scope: Scope, values: dict[str, Any], resumes: bool) -> None:
        """`values` are those of its last checkpoint. If it `resumes`, it goes on from there within the same call."""
        tracker, run = self._tracker, self._writer.run
        cell = values[CHANNEL].text if CHANNEL in values else None
        if scope.task is None and not self._is_restored:
            self._is_restored = True
            tracker.restore(cell, names_lost=run.head != run.forked_at)  # a new fork's panel has named them
        tracker.open(scope, Author(tracker.author(), at_step=tracker.watch.changed))
        if scope.task and resumes:
            tracker.repeat(variable_changes.read(self._codec, cell), scope)
            tracker.start_step(scope)
        stored = self._stored.get(scope.step, []) if resumes else []
        for task, is_call, cell in sorted(stored, key=lambda it: it[0] != langgraph_names.NO_TASK):
            if task == langgraph_names.NO_TASK:
                tracker.after_interrupt(variable_changes.read(self._codec, cell))
            elif not is_call:
                tracker.repeat(variable_changes.read(self._codec, cell), scope)

    def left(self, scope: Scope) -> None:
        self._tracker.close(scope)

    @contextmanager
    def running(self, task: Task, running: RunningTask) -> Iterator[None]:
        tracker, is_agents = self._tracker, task.scope.kind == "smolagents" and not task.caller
        key, code = (None, self._agent) if is_agents else ((*task.scope.names, *task.names), running.runnable)
        names = functools.partial(tracker.watch.reach.of_step, key, code)
        tracker.open(
            task, author := Author(tracker.author(None if task.caller else task.scope), names, running.is_call)
        )
        others = profile_hook.LISTENERS.get()
        listener = tracker.listener_for(author) if task.is_in_company else None
        try:
            with profile_hook.listening(*dict.fromkeys((*others, listener))) if listener else nullcontext():
                yield
        finally:
            if (changes := tracker.close(task)) and not task.is_unrecorded:
                self._of_ended[task.id] = changes

    def skipping(self, scope: Scope, task: str) -> None:
        """A `@task` is called that had finished before, so it does not run."""
        for cell in (cell for its_id, _, cell in self._stored.get(scope.step, ()) if its_id == task):
            self._tracker.repeat(variable_changes.read(self._codec, cell))

    def with_variables(self, snapshot: Snapshot) -> Snapshot:
        cell = self._tracker.checkpoint(snapshot.scope, is_last=not snapshot.info.next)
        return replace(snapshot, cells={**snapshot.cells, CHANNEL: variable_changes.held(cell)}) if cell else snapshot

    def interrupted(self, root: Scope) -> None:
        """Call it before the run comes to rest, so that they are committed with that."""
        if changes := self._tracker.interrupt():
            cell = variable_changes.held(variable_changes.cell_of(self._codec, changes))
            write = TaskWrite(langgraph_names.NO_TASK, "", FIRST_INDEX + len(changes), CHANNEL, cell)
            self._writer.add_writes_later(root.namespace, root.step, [write])

    def added_to(self, task: str, writes: Sequence[tuple[str, Any]]) -> Sequence[tuple[str, Any]]:
        """Only to those of a task that will not run again."""
        if not (changes := self._of_ended.pop(task, None)) or not langgraph_names.is_final({it for it, _ in writes}):
            return writes
        return [*writes, (CHANNEL, EncodedValue(variable_changes.cell_of(self._codec, changes)))]

    def taken_from(self, checkpoint: str, writes: list[tuple[str, str, Any]]) -> list[tuple[str, str, Any]]:
        """The writes for LangGraph to see."""
        calls = {task for task, name, _ in writes if name == langgraph_names.RETURN}
        if ours := [(task, task in calls, value.text) for task, name, value in writes if name == CHANNEL]:
            self._stored[checkpoint] = ours
        return [it for it in writes if it[1] != CHANNEL]
