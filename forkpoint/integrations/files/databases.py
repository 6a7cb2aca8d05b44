"""`sqlite3.connect`. SQLite opens its files itself, so its authorizer is what tells of a write."""

from __future__ import annotations

import functools
import os
import sys
import urllib.parse
from contextlib import nullcontext, suppress
from typing import Any

from forkpoint.integrations.files import database_copies, outside_writes, process_files
from forkpoint.integrations.files.folder import Folder
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.integrations.files.paths import GivenPath
from forkpoint.recording.session import Session

# SQLite's numbers for its answers and actions.
_ALLOW, _DENY = 0, 1
_PRAGMA, _TRANSACTION, _ATTACH = 19, 22, 24
_WRITES = frozenset({1, 2, 7, 8, 9, 10, 11, 16, 17, 18, 23, 26, 27, 28, 29, 30})
_STORED_SETTINGS = ("user_version", "application_id", "journal_mode", "auto_vacuum")
_AUTHORIZER = "_forkpoint_authorizer"  # the attribute of a fork's connection
_NO_ATTACHING = (
    "SQLite's ATTACH or VACUUM INTO was refused, because in a fork it would use a real file. Open that database with"
    " sqlite3.connect()."
)


def connect(plain: Any, /, database: Any, *args: Any, **kwargs: Any) -> Any:
    if (folder := process_files.folder()) is None:
        return plain(database, *args, **kwargs)
    name, query = parsed(database)
    factory: Any = kwargs.get("factory", usual := sys.modules["_sqlite3"].Connection)
    if not folder.is_real and len(args) < 5 and usual in getattr(factory, "__mro__", ()):
        kwargs["factory"] = _guarded(factory)
    found = None
    with suppress(OSError):  # SQLite has its own error for that
        found = GivenPath.of(folder, name)
    if found and folder.has(found.path):
        connection = _connect_inside(found, query, lambda at: plain(at or database, *args, **kwargs))
    else:
        if found:
            outside_writes.follow(folder, found.path)
        if found and not folder.is_real and len(args) < 6:
            kwargs["cached_statements"] = 0  # a cached one would not come to the authorizer
        connection = plain(database, *args, **kwargs)
    if hasattr(connection, "set_authorizer"):
        connection.set_authorizer(_Authorizer(folder, found.path if found else None))
    return connection


@functools.cache
def _guarded(factory: Any) -> type:
    """A fork's connection. It keeps our authorizer beside the agent's own, and tells it of writes that are no SQL."""

    class Guarded(factory):  # type: ignore[misc]
        def set_authorizer(self, authorizer_callback: Any) -> None:
            if isinstance(authorizer_callback, _Authorizer):
                authorizer_callback.agents_own = self.__dict__.pop(_AUTHORIZER, None)  # that its constructor set
            elif isinstance(ours := self.__dict__.get(_AUTHORIZER), _Authorizer):
                ours.agents_own, authorizer_callback = authorizer_callback, ours
            self.__dict__[_AUTHORIZER] = authorizer_callback
            super().set_authorizer(authorizer_callback)

        def backup(self, target: Any, **options: Any) -> None:
            _before_direct_write(target)
            super().backup(target, **options)

        def blobopen(self, *args: Any, **options: Any) -> Any:
            _before_direct_write(None if options.get("readonly") else self)
            return super().blobopen(*args, **options)

    Guarded.__name__, Guarded.__qualname__ = factory.__name__, factory.__qualname__
    Guarded.__module__ = factory.__module__
    return Guarded


def _before_direct_write(connection: Any) -> None:
    if isinstance(ours := getattr(connection, _AUTHORIZER, None), _Authorizer):
        ours.before_direct_write()


def parsed(database: Any) -> tuple[str | None, str | None]:
    """The file, if it is one, and the query, if it is given as a URI."""
    try:
        text, query = os.fsdecode(database), None
    except TypeError:
        return None, None
    if text.startswith("file:"):
        parts = urllib.parse.urlsplit(text)
        text, query = "" if "mode=memory" in parts.query else urllib.parse.unquote(parts.path), parts.query
    return None if text in ("", ":memory:") else text, query


def _connect_inside(found: GivenPath, query: str | None, connect_to: Any) -> Any:
    folder, path, address = found.folder, found.path, None
    found.check_content()
    database_copies.CONNECTED.add(path)
    is_new = folder.status(path) is None
    with process_files.changing(folder, [path]) if is_new else nullcontext():
        if isinstance(folder, Overlay):
            address = os.path.join(os.devnull, "nowhere")  # for SQLite's own error, if the fork has no such folder
            with suppress(FileNotFoundError, NotADirectoryError):
                address = folder.writable_database(path)
            address = address if query is None else f"file:{urllib.parse.quote(os.fsencode(address))}?{query}"
        connection = connect_to(address)
        if is_new:
            process_files.watch(path)
    process_files.note_use(folder, [path])
    return connection


class _Authorizer:
    """SQLite calls it as it prepares a statement, before that has any effect."""

    def __init__(self, folder: Folder, path: str | None) -> None:
        self._folder, self._path = folder, path
        self.agents_own: Any = None

    def __call__(self, action: int, first: str | None, second: str | None, schema: str | None, by: str | None) -> Any:
        answer = self.agents_own(action, first, second, schema, by) if self.agents_own else _ALLOW
        return answer if answer == _DENY else self._decide(action, first, second, schema) or answer

    def before_direct_write(self) -> None:
        if self._path:
            self._before_write(self._path, is_sure=True)

    def _decide(self, action: int, first: str | None, second: str | None, schema: str | None) -> int:
        if self._path:  # it may have been connected before its stand-in was put there
            GivenPath(self._folder, self._path, self._path).check_content()
        is_setting = action == _PRAGMA and second is not None and str(first).lower() in _STORED_SETTINGS
        if action == _ATTACH:
            return self._attach(first)
        if self._path and schema in ("main", None) and (action in _WRITES or is_setting or action == _TRANSACTION):
            self._before_write(self._path, is_sure=action != _TRANSACTION)
        return _ALLOW

    def _before_write(self, path: str, is_sure: bool) -> None:
        """If a person refuses, SQLite turns that error into its own."""
        if not self._folder.has(path):
            if is_sure:
                outside_writes.before(self._folder, path, "write to the database")
            return
        with process_files.changing(self._folder, [path] if is_sure else []):
            process_files.watch(path)

    def _attach(self, given: str | None) -> int:
        """SQLite does not say which file it is if that is a parameter."""
        folder = process_files.folder() or self._folder
        found = GivenPath.of(folder, parsed(given)[0])
        is_inside = found is not None and folder.has(found.path)
        if not folder.is_real and (given is None or is_inside):
            if session := Session.current():
                session.warn(_NO_ATTACHING)
            return _DENY
        if found:
            database_copies.CONNECTED.update([found.path] if is_inside else [])
            self._before_write(found.path, is_sure=not is_inside)
        return _ALLOW
