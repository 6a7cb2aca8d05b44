"""Records of what runs do to the files of their working folder, format 1, and the protocols that take and give them."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, Protocol

from forkpoint.errors import InvalidError
from forkpoint.masking import masked
from forkpoint.masking.masks import Parts
from forkpoint.values.blobs import digest

FILE, FOLDER, LINK = "file", "folder", "link"
SANDBOX = "<sandbox>"  # what the names of a confined sandbox's files start with, as if it were a folder
CHUNKS = (1 << 18, 1 << 15, 1 << 12)  # they shrink towards a file's end, which each append stores again
LARGEST_FILE = 32 << 20
MOST_BYTES = 256 << 20  # of one run

# Why a file's content is not stored. Each follows "because".
TOO_LARGE = f"it is larger than {LARGEST_FILE >> 20} MB"
RUN_IS_FULL = f"the run had stored {MOST_BYTES >> 20} MB of files"
UNREADABLE = "it could not be read"
MIXED = "another request may have written to it at the same time"
HIDDEN = "the program hides fields, and it is not plain text"
SECRET_IS_GONE = "it held a secret that is now not set, or has another value"


@dataclass(frozen=True)
class FileLimits:
    """What a recorded program stores of the files that a run writes."""

    largest: int  # bytes of one file
    hides: bool  # it hides fields
    is_remote: bool  # it records for another machine

    @property
    def total(self) -> int:
        """Of one run. All of it may wait in memory, and go to a server in one request."""
        return min(8 * self.largest, 16 << 20 if self.is_remote else MOST_BYTES)

    @property
    def only_own(self) -> str:
        """Why a file is stored only if the run alone has made it. Any other may hold anybody's data."""
        if self.hides:
            return "the program hides fields"
        return "the program records for another machine" if self.is_remote else ""


@dataclass(frozen=True)
class FileState:
    """What was at one path at one moment. A link's content is its target."""

    kind: str
    size: int = 0
    mode: int = 0
    modified: int = 0  # nanoseconds since 1970
    chunks: tuple[str, ...] = ()  # the blobs that make up the content
    encoding: str = ""  # if it held secrets: the chunks are then JSON, the parts of a text in this encoding
    missing: str = ""  # why there are no chunks

    def is_like(self, other: FileState | None) -> bool:
        """Whether the content is known to be the same."""
        if other is None or self.missing or other.missing:
            return self == other
        return (self.kind, self.chunks) == (other.kind, other.chunks)

    def content(self, fetch: Callable[[list[str]], dict[str, bytes]], join: Callable[[Parts], str] = masked) -> bytes:
        """`join` decides what stands in a secret's place."""
        found = fetch(list(self.chunks)) if self.chunks else {}
        data = b"".join(found[key] for key in self.chunks)
        return join(json.loads(data)).encode(self.encoding, "replace") if self.encoding else data

    @classmethod
    def of(cls, stored: dict[str, Any] | None) -> FileState | None:
        return cls(**{**stored, "chunks": tuple(stored["chunks"])}) if stored else None


def chunks_of(data: bytes) -> list[tuple[str, bytes]]:
    """Each with its digest."""
    found, at = [], 0
    while (left := len(data) - at) > 0:
        chunk = data[at : at + next((size for size in CHUNKS if size <= left), left)]
        found.append((digest(chunk), chunk))
        at += len(chunk)
    return found


def checked_given_name(name: str) -> str:
    """Of a file or folder that a run is given, without what is needless in it."""
    parts = PurePosixPath(name).parts
    is_plain = name.isprintable() and all(len(it.encode()) < 256 and it[0] not in "./" for it in parts)
    if not parts or not is_plain or parts[0] == SANDBOX:
        raise InvalidError(
            f"A run cannot be given {name!r}. Name a file or a folder within the project, such as data/sales.csv,"
            " with no part that starts with a dot."
        )
    return "/".join(parts)


def are_alike(a: FileState | None, b: FileState | None) -> bool:
    return b is None if a is None else a.is_like(b)


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """One change to one path. None stands for nothing at that path."""

    path: str  # within the working folder, as JSON: a string, or the parts of one that held secrets
    before: FileState | None
    after: FileState | None
    is_append: bool = False  # it only added to the end, whatever was there
    is_begun: bool = False  # it only keeps `before`, ahead of a change that a later record has
    step: str = ""
    tasks: list[str] = field(default_factory=list)  # the places of the task and of those around it, innermost last
    calls: list[int] = field(default_factory=list)  # the calls that it was made inside
    new_bytes: int = 0  # what it added to the run's total
    blobs: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)  # until it is stored

    # The store adds these.
    id: int = 0
    run: str = ""
    number: int = 0  # the first checkpoint that has it

    def name(self, join: Callable[[Parts], str] = masked) -> str:
        path = json.loads(self.path)
        return path if isinstance(path, str) else join(path)

    @classmethod
    def of(cls, row: dict[str, Any]) -> FileChange:
        plain = ("path", "is_append", "is_begun", "step", "tasks", "calls", "new_bytes", "id", "number")
        states = {name: FileState.of(row[name]) for name in ("before", "after")}
        return cls(**{name: row[name] for name in plain}, **states, run=str(row["run_id"]))  # type: ignore[arg-type]


class FileSource(Protocol):
    """Follows a run's files."""

    def settle(self, ending_call: int | None = None, is_checkpoint: bool = False) -> None:
        """Looks at the files that the caller may have changed. At a checkpoint, also at other tasks' files."""

    def take_changes(self) -> list[FileChange]:
        """Those that it has found since it was last asked."""


class ObservedFiles(FileSource, Protocol):
    """Follows the files of one run among a program's many."""

    def close(self) -> None:
        """The run is over, so what could not be read never will be."""


class FileWriter(Protocol):
    """The part of a writer that stores changes to files."""

    def take_files_from(self, source: FileSource) -> None:
        """It asks as each call begins and ends, at each checkpoint and at the end, and commits the answer with that."""

    def commit_files(self) -> None:
        """Commits the source's changes now. If the store is away it returns, and they go with the end of the call."""


class FileReader(Protocol):
    def changes(self, after: dict[str, int]) -> list[FileChange]:
        """Of each of these runs, those with a higher id than the one given. Oldest first."""
