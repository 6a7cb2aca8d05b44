"""The outside writes that a run's unfinished steps had made when it lost its process."""

from __future__ import annotations

from forkpoint.recording.steps import Task
from forkpoint.store import effect_notes
from forkpoint.store.runs import LogEntry
from forkpoint.text import storable

_REPEATS = "Before it lost its process, {} wrote to {}. It must start again from its top, which may write there again."


class EarlierWrites:
    def __init__(self, notes: list[LogEntry]) -> None:
        self._notes = notes

    def targets(self, task: Task, kind: str = effect_notes.WRITE) -> list[str]:
        return list(dict.fromkeys(effect_notes.target_in(it.text) for it in self._of(task, kind)))

    def description(self, task: Task, name: str, kind: str = effect_notes.WRITE) -> str:
        return _REPEATS.format(name, ", ".join(self.targets(task, kind)))

    def key(self, task: Task, kind: str = effect_notes.WRITE) -> str:
        """For the approval. It changes with each write, so that one decision allows one repeat."""
        return f"{kind} again after {len(self._of(task, kind))}"

    def allow(self, task: Task, kind: str = effect_notes.WRITE) -> None:
        """Notes do not tell one task of a node from another, so this covers all in the step."""
        allowed = self._of(task, kind)
        self._notes = [it for it in self._notes if it not in allowed]

    def _of(self, task: Task, kind: str) -> list[LogEntry]:
        return [it for it in self._notes if (it.step, it.kind, it.node) == (task.scope.step, kind, storable(task.name))]
