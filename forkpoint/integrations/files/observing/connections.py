"""Writes through sqlite3's connections, whoever opened them and whenever."""

from __future__ import annotations

import _sqlite3
import functools
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from forkpoint.integrations.files import database_copies
from forkpoint.integrations.files.observing import handles, sqlite_methods, writes
from forkpoint.integrations.files.observing.handles import HandleWrite
from forkpoint.integrations.files.observing.writes import LOCK, Run, Write
from forkpoint.integrations.files.process_files import PROCESS

MOST_KNOWN = 10_000  # a connection has no weak reference, so nothing tells when one has gone

# Any other statement counts as a write. Whether it was one is then seen in the database.
_ONLY_READS = re.compile(
    r"\s*(select|explain|values|savepoint|detach|begin(?!\s+(immediate|exclusive))"
    r"|pragma(?!.*(user_version|application_id)\s*[=(])|with(?!.*\b(insert|update|delete|replace)\b))\b",
    re.IGNORECASE | re.DOTALL,
)
_ENDS = re.compile(r"\s*(commit|end|release|rollback)\b", re.IGNORECASE)
_ATTACHES = re.compile(r"\s*attach\b", re.IGNORECASE)
# One hooked method may call another. A fork never uses the program's checkpointer or Store.
_LEFT_ALONE = (sqlite_methods.__name__, "langgraph.checkpoint.", "langgraph.store.", "langgraph.cache.")


@dataclass
class _Connection:
    paths: list[str] | None = None  # of its databases in the working folder, once they are known
    last: HandleWrite | None = None
    uncommitted: dict[Run | None, Write] = field(default_factory=dict)  # a write of each writer in its transaction


_KNOWN: dict[int, _Connection] = {}
_EXECUTE = _sqlite3.Cursor.execute


@functools.cache
def listen() -> bool:
    """False if this Python's connections cannot be heard."""
    if not sqlite_methods.can_hook(_sqlite3.Connection, _sqlite3.Cursor):
        return False
    for kind in (_sqlite3.Connection, _sqlite3.Cursor):
        sqlite_methods.hook(kind, "execute executemany", _before_statement)
        sqlite_methods.hook(kind, "executescript", _before_write)
    sqlite_methods.hook(_sqlite3.Connection, "commit rollback close __exit__", _before_end)
    sqlite_methods.hook(_sqlite3.Connection, "blobopen", _before_write)
    sqlite_methods.hook(_sqlite3.Connection, "backup", lambda _, args, caller: _before_write(args[0], (), caller))
    return True


def opened(connection: Any, path: str | None) -> None:
    _KNOWN.pop(key := id(connection), None)
    _KNOWN[key] = _Connection([path] if path else [])
    if len(_KNOWN) > MOST_KNOWN:
        _KNOWN.pop(next(iter(_KNOWN)), None)


def _before_statement(subject: Any, args: tuple[Any, ...], caller: FrameType | None) -> Callable[[], None] | None:
    if _ONLY_READS.match(args[0]):
        return None
    if _ATTACHES.match(args[0]):
        _known(_connection_of(subject)).paths = None
        return None
    return (_before_end if _ENDS.match(args[0]) else _before_write)(subject, args, caller)


def _before_end(subject: Any, args: tuple[Any, ...], caller: FrameType | None) -> Callable[[], None] | None:
    known = _KNOWN.get(id(_connection_of(subject)))
    return _before_write(subject, args, caller) if known and known.uncommitted else None


def _before_write(subject: Any, args: tuple[Any, ...], caller: FrameType | None) -> Callable[[], None] | None:
    if LOCK.is_callers() or (caller and str(caller.f_globals.get("__name__")).startswith(_LEFT_ALONE)):
        return None
    known = _known(connection := _connection_of(subject))
    if known.paths is None:
        known.paths, known.last = _paths_of(connection), None
    if not known.paths:
        return None
    if not ((last := known.last) and last.goes_on()):
        last = known.last = handles.begin(known.paths)
    known.uncommitted[last.write.run] = last.write
    if len(known.uncommitted) > 1:
        with suppress(TimeoutError):
            writes.mix(list(known.uncommitted.values()))
    return functools.partial(_after_write, connection, known, last)


def _after_write(connection: Any, known: _Connection, write: HandleWrite) -> None:
    is_open = False
    with suppress(_sqlite3.Error):  # it has been closed
        is_open = _sqlite3.Connection.in_transaction.__get__(connection)
    if is_open:
        known.uncommitted[write.write.run] = write.write
    else:
        known.uncommitted.clear()
        known.last = None  # it would keep its run in memory
    write.end()


def _connection_of(subject: Any) -> Any:
    return subject.connection if isinstance(subject, _sqlite3.Cursor) else subject


def _known(connection: Any) -> _Connection:
    return _KNOWN.setdefault(id(connection), _Connection())


def _paths_of(connection: Any) -> list[str]:
    """For one that is older than the recording, or has attached a database."""
    assert PROCESS.folder
    rows = _EXECUTE(_sqlite3.Cursor(connection), "pragma database_list").fetchall()
    paths = [it for _, _, file in rows if file and PROCESS.folder.name_of(it := os.path.realpath(os.fsdecode(file)))]
    database_copies.CONNECTED.update(paths)
    return paths
