"""Reads what `SqliteSaver` wrote, and leaves no file beside it."""

from __future__ import annotations

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from forkpoint.errors import InvalidError, UnavailableError
from runs import temporary_folders
from runs.import_sources.rows import THREADS, Rows, check_size

_MAGIC = b"SQLite format 3\0"
_WAL_MODE = b"\2\2"


class Sqlite:
    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self._connection, self.name = connection, name

    def threads(self) -> list[dict[str, Any]]:
        return [dict(row) for row in self._connection.execute(THREADS)]

    def read(self, thread: str) -> Rows:
        rows = Rows()
        check_size(self._of(thread, "checkpoints", "sum(length(checkpoint)) as size")[0]["size"])
        for row in self._of(thread, "checkpoints"):
            rows.add_checkpoint(row, rows.blob(row["type"], row["checkpoint"]), _metadata(row), {})
        for row in self._of(thread, "writes"):
            rows.add_write(row, row["value"])
        return rows

    def _of(self, thread: str, table: str, columns: str = "*") -> list[dict[str, Any]]:
        return [
            dict(it) for it in self._connection.execute(f"select {columns} from {table} where thread_id = ?", [thread])
        ]


@contextmanager
def opened(source: str) -> Iterator[Sqlite]:
    path = Path(source).expanduser().resolve()
    try:
        with ExitStack() as stack:
            connection = stack.enter_context(closing(sqlite3.connect(_address(path, stack), uri=True)))
            connection.row_factory = sqlite3.Row
            connection.execute("begin")
            yield Sqlite(connection, path.name)
    except OSError as error:
        name = "SOURCE" if "@" in source else source  # it may be an address with a password, written wrongly
        raise InvalidError(
            f"{name} cannot be read: {error.strerror}. Give a SQLite file or a PostgreSQL URL."
        ) from None
    except (sqlite3.Error, KeyError) as error:
        raise InvalidError(f"{source} cannot be read as the database of LangGraph's SqliteSaver: {error}.") from None


def _address(path: Path, stack: ExitStack) -> str:
    """Even to read, SQLite creates a missing log and its index. So it gets the file itself only if neither is."""
    with path.open("rb") as file:
        header = file.read(20)
    if not header.startswith(_MAGIC):
        raise InvalidError(f"{path} is not a SQLite database. Give the file that SqliteSaver wrote.")
    log, index = Path(f"{path}-wal"), Path(f"{path}-shm")
    if header[18:] != _WAL_MODE or (log.exists() and index.exists()):
        return f"{path.as_uri()}?mode=ro"
    stack.enter_context(_unchanged(path))
    if not log.exists():
        return f"{path.as_uri()}?immutable=1"
    copy = Path(stack.enter_context(temporary_folders.folder())) / "copy"
    shutil.copyfile(path, copy)
    shutil.copyfile(log, f"{copy}-wal")
    return f"{copy.as_uri()}?mode=ro"


@contextmanager
def _unchanged(path: Path) -> Iterator[None]:
    before = path.stat().st_mtime_ns
    yield
    if path.stat().st_mtime_ns != before:
        raise UnavailableError(f"{path} changed while it was read. Nothing was imported; try again.")


def _metadata(row: dict[str, Any]) -> dict[str, Any]:
    try:
        return dict(json.loads(row["metadata"] or "{}"))
    except (ValueError, TypeError):
        raise InvalidError(f"The metadata of checkpoint {row['checkpoint_id']} is not JSON.") from None
