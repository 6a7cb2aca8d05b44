"""LanceDB's local databases. Its plain API passes all of its work to the async one, which is hooked here."""

from __future__ import annotations

import asyncio
import functools
import os
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from forkpoint.integrations.files import process_files
from forkpoint.integrations.files.libraries import path_uses
from forkpoint.integrations.files.libraries.stores import Store
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.integrations.files.paths import GivenPath
from forkpoint.integrations.patches import Patches

_ADDS = "add _do_merge delete update add_columns alter_columns drop_columns create_index drop_index restore"
_CONNECT = "lancedb_connect"


class _Database:
    def __init__(self, found: GivenPath, connect: Callable[[], Awaitable[Any]]) -> None:
        self.found, self.connect, self.restorings = found, connect, 0
        self._tables: dict[str, Store] = {}
        if isinstance(found.folder, Overlay):
            found.folder.before_restoring(found.path, self._outdate)

    def table(self, name: str) -> Store:
        path = f"{self.found.path}/{name}.lance"
        return self._tables.setdefault(name, Store(GivenPath(self.found.folder, path, path), path))

    def table_names(self) -> list[str]:
        return [
            it.removesuffix(".lance") for it in self.found.folder.names_in(self.found.path) if it.endswith(".lance")
        ]

    def _outdate(self, name: str) -> None:
        self.restorings += 1


@dataclass
class _Handle:
    """What is known of a connection or a table. Each caches what it has read, so it is opened anew after a restore."""

    database: _Database
    restorings: int  # how many there had been when it was opened
    table: str | None = None
    version: Any = None  # that it has checked out


_DATABASES: dict[int, tuple[Any, _Database]] = {}  # by the id of a native connection, until that is wrapped
_HANDLES: weakref.WeakKeyDictionary[Any, _Handle] = weakref.WeakKeyDictionary()


def patch(patches: Patches) -> None:
    def wrap(owner: Any, names: str, wrapper: Any) -> None:
        for name in filter(functools.partial(hasattr, owner), names.split()):
            patches.wrap(owner, name, wrapper)

    def hook(module: Any) -> None:
        connection, table = module.db.AsyncConnection, module.table.AsyncTable
        for owner in (module, module.db):
            wrap(owner, _CONNECT, _connecting)
        for owner in (connection, table):
            patches.replace(owner, "_inner", property(functools.partial(_current, connection), _keep))
        wrap(connection, "open_table", functools.partial(_on_tables, False))
        wrap(connection, "create_table drop_table drop_all_tables", functools.partial(_on_tables, True))
        wrap(table, _ADDS, functools.partial(_writing, lambda path: path.endswith(".json")))
        wrap(table, "optimize", functools.partial(_writing, lambda path: True))
        wrap(table, "checkout checkout_latest", _checking_out)

    patches.after_import("lancedb", hook)


def _connecting(original: Any) -> Any:
    async def connect(uri: Any, *args: Any, **kwargs: Any) -> Any:
        if (found := path_uses.local(str(uri).removeprefix("file://"))) is None:
            return await original(uri, *args, **kwargs)
        process_files.note_use(found.folder, [f"{found.path}/table"])

        async def connect_to_own() -> Any:
            if not isinstance(found.folder, Overlay) or not found.folder.has(found.path):
                return await original(uri, *args, **kwargs)
            os.makedirs(found.path, exist_ok=True)
            return await original(Store(found, found.path).make_own(), *args, **kwargs)

        native = await connect_to_own()
        _DATABASES[id(native)] = native, _Database(found, connect_to_own)
        return native

    return connect


def _keep(owner: Any, native: Any) -> None:
    vars(owner)["_inner"] = native
    if made := _DATABASES.pop(id(native), None):
        _HANDLES[owner] = _Handle(made[1], made[1].restorings)


def _current(connection_class: Any, owner: Any) -> Any:
    if handle := _HANDLES.get(owner):
        if handle.table:
            handle.database.table(handle.table).before_use()
        if handle.restorings != (restorings := handle.database.restorings):
            with ThreadPoolExecutor(1) as pool:  # the caller's thread may be running a loop
                vars(owner)["_inner"] = pool.submit(asyncio.run, _reopened(connection_class, handle)).result()
            handle.restorings = restorings
    return vars(owner)["_inner"]


async def _reopened(connection_class: Any, handle: _Handle) -> Any:
    native = await handle.database.connect()
    if handle.table is None:
        return native
    table = await connection_class(native).open_table(handle.table)
    if handle.version is not None:
        await table.checkout(handle.version)
    return table._inner


def _on_tables(is_write: bool, original: Any) -> Any:
    async def method(connection: Any, *args: Any, **kwargs: Any) -> Any:
        if (handle := _HANDLES.get(connection)) is None:
            return await original(connection, *args, **kwargs)
        database, name = handle.database, kwargs.get("name", args[0] if args else None)
        is_kept = bool(kwargs.get("exist_ok")) and kwargs.get("mode") != "overwrite"
        with ExitStack() as stack:
            for store in map(database.table, [name] if isinstance(name, str) else database.table_names()):
                store.before_use()
                if is_write and not (is_kept and store.exists()):
                    stack.enter_context(store.writing())
            table = await original(connection, *args, **kwargs)
        if table is not None:
            _HANDLES[table] = _Handle(database, database.restorings, name)
        return table

    return method


def _writing(may_change: Callable[[str], bool], original: Any) -> Any:
    async def method(table: Any, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            if (handle := _HANDLES.get(table)) and handle.table:
                (store := handle.database.table(handle.table)).before_use()
                stack.enter_context(store.writing(may_change))
            return await original(table, *args, **kwargs)

    return method


def _checking_out(original: Any) -> Any:
    async def method(table: Any, *args: Any, **kwargs: Any) -> Any:
        result = await original(table, *args, **kwargs)
        if handle := _HANDLES.get(table):
            handle.version = args[0] if args else kwargs.get("version")
        return result

    return method
