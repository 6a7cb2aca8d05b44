"""Where the files of two runs differ."""

from __future__ import annotations

from dataclasses import dataclass

from forkpoint.store.files import FileState, are_alike
from runs.models import Run
from runs.queries.files import RunFiles


@dataclass(frozen=True)
class FileDifference:
    """For a run that has not written the file, its side is what the file was before the other did."""

    name: str
    a: FileState | None
    b: FileState | None
    untouched_by: str  # A or B, or empty


class FileComparison:
    def __init__(self, a: Run, b: Run) -> None:
        self._a, self._b = RunFiles(a), RunFiles(b)
        self._found: dict[tuple[int, int], list[FileDifference]] = {}

    def between(self, a: int, b: int) -> list[FileDifference]:
        """At those checkpoints. Only content counts, and not a file's time or mode."""
        versions = self._a.version(a), self._b.version(b)
        if versions not in self._found:
            self._found[versions] = self._differences(a, b)
        return self._found[versions]

    def _differences(self, a: int, b: int) -> list[FileDifference]:
        mine, theirs = ({it.name: it for it in side.at(at)} for side, at in ((self._a, a), (self._b, b)))
        pairs = (
            FileDifference(
                name,
                mine[name].state if name in mine else theirs[name].first,
                theirs[name].state if name in theirs else mine[name].first,
                "A" if name not in mine else "B" if name not in theirs else "",
            )
            for name in sorted({*mine, *theirs})
        )
        return [it for it in pairs if not are_alike(it.a, it.b)]
