"""Reads and replaces an SQLite database that this process has open.

That must go through SQLite. The file alone may lack the latest commits, and closing it would drop the process's locks.
"""

from __future__ import annotations

import _io
import os
import posix
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from forkpoint.integrations.files import scratch

HEADER = b"SQLite format 3\0"
CONNECTED: set[str] = set()  # the paths in the working folder that this process has connected to


class BusyError(Exception):
    """A transaction has the database locked."""


def read(located: str) -> bytes | None:
    """What has been committed, or None if the file is no database."""
    import _sqlite3

    with _draft() as draft:
        try:
            _copy(located, draft)
        except _sqlite3.DatabaseError:
            return None
        with _io.open(draft, "rb") as file:
            return file.read()


def write(located: str, data: bytes) -> None:
    with _draft(data) as draft:
        _copy(draft, located)


@contextmanager
def opened(data: bytes) -> Iterator[tuple[Any, str]]:
    """A connection to a copy of this content, and the copy's path."""
    import _sqlite3

    with _draft(data) as draft, closing(_sqlite3.connect(draft, isolation_level=None)) as connection:
        yield connection, draft


def _copy(source: str, target: str) -> None:
    import _sqlite3

    def give_up_if_busy(status: int, left: int, total: int) -> None:
        if status in (5, 6):  # SQLITE_BUSY and SQLITE_LOCKED, on which a backup would try for ever
            raise BusyError

    with ExitStack() as stack:
        old, new = (stack.enter_context(closing(_sqlite3.connect(it, timeout=0.05))) for it in (source, target))
        try:
            new.execute("pragma synchronous = off")
            old.backup(new, progress=give_up_if_busy)
        except _sqlite3.OperationalError as error:
            raise BusyError from error


@contextmanager
def _draft(data: bytes = b"") -> Iterator[str]:
    """It makes no private folder, which nobody would remove after a recorded program."""
    path = scratch.new_path() if scratch.is_in_use() else f"{scratch.PREFIX}draft-{os.urandom(8).hex()}"
    with _io.open(posix.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
    try:
        yield path
    finally:
        posix.unlink(path)
