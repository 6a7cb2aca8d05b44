"""Chroma's local store, since version 1. All of its work goes through one object of its Rust library."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

from forkpoint.integrations.files import process_files
from forkpoint.integrations.files.libraries.stores import Store
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.integrations.files.paths import GivenPath
from forkpoint.integrations.files.store_layouts import CHROMA_DATABASE, CHROMA_INDEX
from forkpoint.integrations.patches import Patches

_WRITES = ("add", "create", "delete", "reset", "update", "upsert")  # how their names begin


def patch(patches: Patches) -> None:
    patches.after_import("chromadb.api.rust", lambda it: patches.wrap(it.RustBindingsAPI, "start", _starting))


def _starting(original: Any) -> Any:
    def start(api: Any) -> None:
        settings = api._system.settings
        given = settings.persist_directory
        found = GivenPath.of(process_files.folder(), given) if settings.is_persistent else None

        def open_at(path: str) -> Any:
            around = vars(api).get("bindings")
            settings.persist_directory = path
            try:
                original(api)
                return api.bindings
            finally:
                settings.persist_directory, api.bindings = given, around

        if found:
            api.bindings = _Bindings(found, open_at)
        else:
            original(api)

    return start


class _Bindings:
    """Stands for that object. In a fork it is closed before its files are restored, and opened again when needed."""

    def __init__(self, found: GivenPath, open_at: Callable[[str], Any]) -> None:
        self._found, self._open_at, self._lock = found, open_at, threading.RLock()
        self._store = Store(found, f"{found.path}/{CHROMA_DATABASE}", _is_entry)
        self._open: Any = None
        if isinstance(found.folder, Overlay):
            found.folder.before_restoring(found.path, self._close)
        self._opened()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self._call, name)

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        bindings = self._opened()
        is_write = name.startswith(_WRITES) and not (name == "create_collection" and _has(bindings, args))
        with self._store.writing() if is_write else nullcontext():
            return getattr(bindings, name)(*args, **kwargs)

    def _opened(self) -> Any:
        """Opening changes its files but not what they hold, so it counts as a write only if it creates them."""
        self._store.before_use()
        with self._lock:
            if (bindings := self._open) is None:
                if is_new := not self._store.exists():
                    os.makedirs(self._found.path, exist_ok=True)
                with self._store.writing() if is_new else nullcontext():
                    path = self._store.make_own()
                    bindings = self._open = self._open_at(self._found.given if path == self._found.path else path)
            return bindings

    def _close(self, name: str) -> None:
        if _is_entry(name.partition("/")[0]):
            self._open = None


def _is_entry(name: str) -> bool:
    return name.startswith(CHROMA_DATABASE) or bool(CHROMA_INDEX.fullmatch(name))


def _has(bindings: Any, arguments: tuple[Any, ...]) -> bool:
    """LangChain asks to get or create its collection each time. The arguments end with the tenant and the database."""
    with suppress(Exception):
        return bindings.get_collection(arguments[0], *arguments[-2:]) is not None
    return False
