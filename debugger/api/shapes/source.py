"""The source that a run has kept."""

from typing import Any

from typing_extensions import TypedDict

from runs.field_types import SourceChangeKind, SourceRole


class LeftOutFile(TypedDict):
    path: str
    reason: str


class Source(TypedDict):
    folder: str
    commit: str | None
    dirty: bool | None
    files: list[str]
    left_out: list[LeftOutFile]


class SourceFile(TypedDict):
    path: str
    text: str


class SourceChange(TypedDict):
    """If `diff` is null, `note` says why."""

    path: str
    change: SourceChangeKind
    diff: str | None
    note: str | None


class EditPlace(TypedDict):
    path: str
    line: int
    text: str
    diff: str | None
    note: str | None


class SourceEdit(TypedDict):
    override: dict[str, Any]
    places: list[EditPlace]
    note: str | None


class SourceEditList(TypedDict):
    """`patch` makes all the changes that have just one place. Apply it in `folder`."""

    items: list[SourceEdit]
    count: int
    folder: str | None
    patch: str | None


class MarkedLine(TypedDict):
    """`error` is null on a line that led to it."""

    line: int
    error: str | None


class Excerpt(TypedDict):
    """If `text` is null, `note` says why."""

    role: SourceRole
    name: str
    unfinished: bool
    path: str | None
    line: int | None
    text: str | None
    failures: list[MarkedLine]
    note: str | None
