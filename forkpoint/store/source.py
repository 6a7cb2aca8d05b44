"""A run's source, format 1: the project's files as a process loaded them, and where its nodes and tools are in them.

The files are a cell: a dict whose `about` is the JSON text of an `About`, and whose `files` is a dict of texts, each
under its path from `About.folder`. Bytes that are not UTF-8 are lone surrogates. The places are another cell: the
JSON text of a list of `CodePlace`s. Either may have come from another machine, so both are checked as they are read.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forkpoint.errors import InvalidError
from forkpoint.masking import masks
from forkpoint.masking.masks import Parts
from forkpoint.values import json_cells
from forkpoint.values.cells import compact
from forkpoint.values.stored_value import Value

VERSION = 1
MOST_FILES = 2000
NODE, ROUTER, TOOL = "node", "router", "tool"


class SourceSpan(NamedTuple):
    """What ran the steps that led to checkpoint `first` and the later ones, up to the next span."""

    first: int
    files: str  # a cell
    places: str | None = None  # a cell


class CodePlace(NamedTuple):
    role: str  # NODE, TOOL, or ROUTER for a conditional edge that leaves the node
    scope: str  # of a node, joined with "|"
    name: str  # the node's or the tool's
    function: str  # with its module
    path: str  # in full
    line: int


@dataclass(frozen=True, kw_only=True)
class About:
    version: int = VERSION
    folder: str  # the working folder
    target: list[Any] | None = None  # `source`, `is_file` and `attribute`, if a worker loaded it
    commit: str | None = None
    is_dirty: bool | None = None
    digests: dict[str, str] = field(default_factory=dict)  # by name
    left_out: dict[str, str] = field(default_factory=dict)  # by name, a clause that says why


@dataclass(frozen=True)
class Source:
    about: About
    files: dict[str, Value]

    @classmethod
    def read(cls, stored: Value) -> Source:
        """It fetches no file's text."""
        with _checking():
            parts = dict(stored.entries(0, 2))
            data = json.loads(parts["about"].scalar)
            if data["version"] != VERSION:
                raise InvalidError("Its source was stored by a newer Forkpoint. Upgrade this one.")
            about, files = About(**data), dict(parts["files"].entries(0, MOST_FILES))
            texts = [about.folder, about.commit or "", *about.digests.values(), *about.left_out.values(), *files]
            if about.digests.keys() != files.keys() or any(type(it) is not str or "\0" in it for it in texts):
                raise ValueError
            if about.target is not None and list(map(type, about.target[:2])) != [str, bool]:
                raise ValueError
            return cls(about, files)

    def parts(self, name: str) -> Parts:
        with _checking():
            if type(text := self.files[name].scalar) is not str:
                raise ValueError
            parts = next(self.files[name].texts_with_secrets(), [text])
            if not masks.are_parts(parts) or any(type(it) is str for it in parts[1::2]):
                raise ValueError
            return parts

    def text(self, name: str) -> str:
        """With masks in the place of its secrets."""
        return masks.masked(self.parts(name))

    def preload(self) -> None:
        """Fetches every text with one query."""
        with _checking():
            for first in list(self.files.values())[:1]:
                first.preload(list(self.files.values()))

    def name_of(self, path: str) -> str:
        return name_of(path, self.about.folder)


def name_of(path: str, folder: str) -> str:
    return os.path.relpath(path, folder) if os.path.isabs(path) else path


def text_cell(parts: Parts, put: json_cells.Put) -> str:
    return json_cells.keep(compact(["secret", parts] if len(parts) > 1 else parts[0]), put)


def files_cell(about: About, texts: dict[str, str], put: json_cells.Put) -> str:
    """`texts` has a cell for each name."""
    pairs = json_cells.paged([f"[{compact(name)},{texts[name]}]" for name in sorted(texts)], put)
    told, files = json_cells.encode(json.dumps(vars(about), sort_keys=True), put), f'["dict",{pairs}]'
    return json_cells.keep(f'["dict",[["about",{told}],["files",{json_cells.keep(files, put)}]]]', put)


def places_cell(places: list[CodePlace], put: json_cells.Put) -> str:
    return json_cells.encode(json.dumps(sorted(places)), put)


def places_in(stored: Value) -> list[CodePlace]:
    with _checking():
        places = [CodePlace(*it) for it in json.loads(stored.scalar)]
        if any(list(map(type, it)) != [str] * 5 + [int] or "\0" in it.path for it in places):
            raise ValueError
        return places


def with_span(spans: list[SourceSpan], new: SourceSpan) -> list[SourceSpan]:
    """It takes the place of any that starts as late, and adds nothing if the one before is the same."""
    earlier = [it for it in spans if it.first < new.first]
    return earlier if earlier and earlier[-1][1:] == new[1:] else [*earlier, new]


@contextmanager
def _checking() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise InvalidError("The record of its source is damaged.") from error
