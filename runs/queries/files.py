"""The files of the working folder that a run has written, as of a checkpoint."""

from __future__ import annotations

import bisect
from collections import defaultdict
from dataclasses import dataclass

from forkpoint.errors import NotFoundError
from forkpoint.store import files
from forkpoint.store.file_history import FileHistory
from forkpoint.store.files import FileChange, FileState
from forkpoint.text import printable
from runs import models
from runs.models import Run
from runs.queries import timeline, values


@dataclass(frozen=True)
class File:
    """One path at one checkpoint. None stands for nothing at that path."""

    name: str
    state: FileState | None
    previous: FileState | None  # at an earlier checkpoint, usually the one before
    first: FileState | None  # before the run changed it
    changed_at: int  # the first checkpoint that has it as it is

    @property
    def kind(self) -> str:
        known = self.state or self.previous or self.first
        return known.kind if known else files.FILE

    @property
    def change(self) -> str:
        """What the run has done to it so far."""
        return _change(self.first, self.state)

    @property
    def last_change(self) -> str:
        """What has become of it since `previous`. Empty for nothing."""
        return "" if self.previous == self.state else _change(self.previous, self.state)


def _change(old: FileState | None, new: FileState | None) -> str:
    if old is None or new is None:
        return "created" if new else "deleted"
    return "rewritten" if old.is_like(new) else "changed"


class RunFiles:
    def __init__(self, run: Run) -> None:
        holders = _line(run) if run.parent_id else [(str(run.id), 0)]
        rows = models.FileChange.objects.filter(run__in=[key for key, _ in holders]).order_by("id")
        history = FileHistory(holders, [FileChange.of(dict(row)) for row in rows.values()])
        self._run, self._changes = run, defaultdict[str, list[FileChange]](list)
        self._numbers = []
        for change in history.until():
            if change.before != change.after:
                self._changes[printable(change.name())].append(change)
                self._numbers.append(change.number)

    def version(self, number: int) -> int:
        """The same for two checkpoints between which no file changed."""
        return bisect.bisect_right(self._numbers, number)

    def at(self, number: int, since: int | None = None) -> list[File]:
        """Every path that the run has written by then, by name."""
        names, since = sorted(self._changes, key=lambda name: name.split("/")), number - 1 if since is None else since
        return [file for name in names if (file := self._file(name, number, since))]

    def listed(self, number: int) -> list[File]:
        """It leaves out what the run had made and deleted again before that step."""
        return [it for it in self.at(number, self.start_of(number)) if it.state or it.previous or it.first]

    def start_of(self, number: int) -> int:
        """The checkpoint that the step to this one started from. One past the last stands for what came after it."""
        if self._run.head is not None and number == self._run.head + 1:
            return self._run.head
        row = timeline.checkpoint(self._run, number)
        starts = timeline.checkpoints(self._run).filter(checkpoint_id=row.step, number__lt=number)
        start = starts.values_list("number", flat=True).last()
        return number - 1 if start is None else start

    def named(self, name: str, number: int) -> File:
        if (found := next((it for it in self.listed(number) if it.name == name), None)) is None:
            raise NotFoundError(f"The run has written no {name!r} by checkpoint {number}.")
        return found

    def _file(self, name: str, number: int, since: int) -> File | None:
        changes = self._changes[name]
        now, before = (bisect.bisect_right(changes, at, key=lambda it: it.number) for at in (number, since))
        if not now:
            return None
        previous = changes[before].before if before < now else changes[now - 1].after
        return File(name, changes[now - 1].after, previous, changes[0].before, changes[now - 1].number)


def _line(run: Run) -> list[tuple[str, int]]:
    """The run and its ancestors, each with the checkpoint that it was forked at."""
    rows = Run.objects.filter(family=run.family, forks__isnull=False).values_list("id", "parent", "forked_at")
    parents = {key: (parent, number) for key, parent, number in rows.distinct()}
    line, key = [(str(run.id), run.forked_at or 0)], run.parent_id
    while key in parents:
        line, key = [*line, (str(key), parents[key][1] or 0)], parents[key][0]
    return line


def has_any(run: Run) -> bool:
    """Whether it or an ancestor has written a file."""
    holders = [run.id, *([run.parent_id] if run.parent_id else []), *(key for key, _, _ in run.inherits)]
    return models.FileChange.objects.filter(run__in=holders, is_begun=False).exists()


def content(state: FileState) -> bytes:
    """With a mask in the place of each secret."""
    return state.content(values.blobs_of)


def stored_content(file: File, is_original: bool = False) -> bytes:
    state = file.first if is_original else file.state
    if state is None or state.kind == files.FOLDER:
        raise NotFoundError(f"{file.name} is {'a folder' if state else 'not there'} at that point.")
    if state.missing:
        raise NotFoundError(f"The content of {file.name} was not stored, because {state.missing}.")
    return content(state)
