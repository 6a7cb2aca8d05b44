"""The Files tab, and the files in Compare."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from debugger.showing import file_previews
from debugger.showing.file_previews import Diff, Preview
from forkpoint.store.files import FOLDER, FileState
from runs.comparing.comparison import Comparison, Row
from runs.comparing.files import FileDifference
from runs.models import Checkpoint, Run
from runs.queries import files
from runs.queries.files import File

MOST_LISTED = 300
MOST_OPEN = 5
MOST_COMPARED = 20

Context = dict[str, Any]


@dataclass(frozen=True)
class ShownFile:
    """One version of a file, and where a page gets it."""

    run: Run
    number: int
    name: str
    state: FileState | None
    is_original: bool = False

    @property
    def preview(self) -> Preview:
        return file_previews.preview(self.name, self.state)

    @property
    def has_bytes(self) -> bool:
        return bool(self.state and self.state.kind != FOLDER and not self.state.missing)

    @property
    def download(self) -> str:
        return self._address("file") + "&original=true" * self.is_original

    @property
    def detail(self) -> str:
        return self._address("file-preview")

    def _address(self, route: str) -> str:
        return f"{reverse(route, args=[self.run.id])}?{urlencode({'at': self.number, 'path': self.name})}"


@dataclass(frozen=True)
class ListedFile:
    file: File
    shown: ShownFile
    is_open: bool = False

    @property
    def diff(self) -> Diff | None:
        return file_previews.diff(self.file.previous, self.file.state) if self.file.last_change == "changed" else None

    @property
    def original(self) -> ShownFile:
        return ShownFile(self.shown.run, self.shown.number, self.file.name, self.file.first, True)


@dataclass(frozen=True)
class ComparedFile:
    difference: FileDifference
    sides: list[tuple[str, ShownFile]]

    @property
    def diff(self) -> Diff | None:
        return file_previews.diff(self.difference.a, self.difference.b)


def tab(run: Run, row: Checkpoint) -> Context:
    found, number = files.RunFiles(run), row.number
    now, since = found.listed(number), found.start_of(number)
    later = [it for it in found.listed(number + 1) if it.last_change] if number == run.head else []
    sections = [
        ("Written after this checkpoint", number + 1, later, True),
        (
            f"Written since checkpoint {since}" if number else "Written before the first step",
            number,
            [it for it in now if it.last_change],
            True,
        ),
        ("Written earlier", number, [it for it in now if not it.last_change], False),
    ]
    return {
        "is_quiet": not any(it.last_change for it in now),
        "has_earlier": bool(now),
        "since": since,
        "sections": [
            (title, is_new, _listed(run, at, among, is_new), max(0, len(among) - MOST_LISTED))
            for title, at, among, is_new in sections
            if among
        ],
    }


def one(run: Run, number: int, name: str) -> ListedFile:
    return _listed(run, number, [files.RunFiles(run).named(name, number)], True)[0]


def compared(comparison: Comparison, row: Row) -> Context:
    found = comparison.file_differences(row)
    return {
        "items": [_compared(comparison, row, it) for it in found[:MOST_COMPARED]],
        "left": len(found[MOST_COMPARED:]),
    }


def _listed(run: Run, number: int, among: list[File], is_new: bool) -> list[ListedFile]:
    opened = [it.name for it in among if is_new and it.state and it.kind != FOLDER][:MOST_OPEN]
    return [ListedFile(it, ShownFile(run, number, it.name, it.state), it.name in opened) for it in among[:MOST_LISTED]]


def _compared(comparison: Comparison, row: Row, found: FileDifference) -> ComparedFile:
    assert row.a and row.b
    a = ShownFile(comparison.a, row.a.number, found.name, found.a)
    b = ShownFile(comparison.b, row.b.number, found.name, found.b)
    if found.untouched_by == "A":  # only the other run has that content
        a = replace(b, state=found.a, is_original=True)
    elif found.untouched_by == "B":
        b = replace(a, state=found.b, is_original=True)
    return ComparedFile(found, [("A", a), ("B", b)])
