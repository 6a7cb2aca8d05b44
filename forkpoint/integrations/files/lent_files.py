"""Lets a tool read the sandbox's files that its arguments name, as if they were in the working folder."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import PurePath
from typing import Any

from forkpoint.integrations.files import process_files
from forkpoint.integrations.files.folder import Folder

LONGEST_NAME, DEEPEST = 1000, 3
VIEW: ContextVar[Folder | None] = ContextVar("lent_files", default=None)


@contextmanager
def lending(arguments: Any) -> Iterator[None]:
    folder, lent = process_files.folder(), {}
    for name in names_in(arguments) if folder and folder.has_sandbox else ():
        assert folder
        if (status := folder.status(own := f"{folder.sandbox}/{name}")) and stat.S_ISREG(status.st_mode):
            lent[folder.path_of(name)] = folder.locate(own)
    token = VIEW.set(_View(folder, lent) if folder and lent else None)
    try:
        yield
    finally:
        VIEW.reset(token)


def names_in(value: Any, depth: int = 0) -> Iterator[str]:
    """Its texts that could each be the name of something within a folder."""
    if isinstance(value, (str, PurePath)):
        if len(text := str(value)) < LONGEST_NAME and text.isprintable():
            name = os.path.normpath(text)
            yield from () if name.split("/")[0] in ("", ".", "..") else [name]
    elif isinstance(value, (list, tuple, dict)) and depth < DEEPEST:
        for item in value.values() if isinstance(value, dict) else value:
            yield from names_in(item, depth + 1)


class _View(Folder):
    """It is only for reading."""

    is_real = False

    def __init__(self, under: Folder, lent: dict[str, str]) -> None:
        super().__init__(under.root)
        self._under, self._lent = under, lent

    def locate(self, path: str) -> str:
        return self._lent.get(path) or self._under.locate(path)

    def seen_as(self, located: str) -> str:
        return self._under.seen_as(located)

    def names_in(self, path: str) -> list[str]:
        return self._under.names_in(path)
