"""Which changes make up a run's files at a checkpoint. The pages and a fork's process read them the same way."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from forkpoint.store.files import FileChange, FileState

NOW = 1 << 31  # later than any checkpoint


@dataclass(frozen=True)
class FileHistory:
    """The changes of a run and of its ancestors."""

    line: list[tuple[str, int]]  # the run, its parent and so on, each with the checkpoint that it was forked at
    changes: list[FileChange]  # oldest first

    def until(self, number: int = NOW) -> list[FileChange]:
        """Those on the run's timeline up to that checkpoint, in the order of the timeline."""
        last, depths = {}, {}
        for depth, (run, forked_at) in enumerate(self.line):
            last[run], depths[run], number = number, depth, min(number, forked_at)
        found = (it for it in self.changes if it.number <= last[it.run])
        return sorted(found, key=lambda it: -depths[it.run])

    def at_first(self) -> dict[str, FileState | None]:
        """What was at each path before any of these runs changed it."""
        return {change.path: change.before for change in reversed(self.changes)}

    def at(self, number: int = NOW) -> dict[str, FileState | None]:
        """What is at each path that any of these runs changes, even if only later."""
        return self.at_first() | latest(self.until(number))


def latest(changes: Iterable[FileChange]) -> dict[str, FileState | None]:
    return {change.path: change.after for change in changes}
