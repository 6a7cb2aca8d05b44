"""The project's files that loading read. While none has changed, a loaded process has today's code."""

from __future__ import annotations

import hashlib
import os
import sys
from typing import Any

Stamps = dict[str, list[int] | None]

_CHANGES_BY_ITSELF = (".pyc", ".db", ".sqlite", ".sqlite3", ".log", ".lock")


def stamp(path: str) -> list[int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_mtime_ns, status.st_size, status.st_ino]


def are_fresh(stamps: Stamps) -> bool:
    return all(stamp(path) == known for path, known in stamps.items())


class SourceFiles:
    """Hears every file that the process opens for reading: modules, and prompts or data too."""

    def __init__(self, folders: list[str], first: list[str]) -> None:
        self._folders = tuple(os.path.join(folder, "") for folder in folders)
        self.stamps: Stamps = {path: stamp(path) for path in first}
        self._written: set[str] = set()
        self._listening = True
        sys.addaudithook(self._hear)

    def stop(self) -> None:
        self._listening = False

    def digest(self) -> str:
        """Of the contents, so that saving a file unchanged is no change."""
        whole = hashlib.sha256()
        for path, known in sorted(self.stamps.items()):
            if known and os.path.isfile(path):
                with open(path, "rb") as file:
                    whole.update(hashlib.sha256(file.read() if known[1] < 1 << 24 else repr(known).encode()).digest())
        return whole.hexdigest()[:16]

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not self._listening or not isinstance(arguments[0], (str, os.PathLike)):
            return
        path = os.path.abspath(arguments[0])
        if not isinstance(path, str) or not path.startswith(self._folders) or "site-packages" in path:
            return
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
            self.stamps.pop(path, None)
        elif path not in self._written and not path.endswith(_CHANGES_BY_ITSELF):
            self.stamps.setdefault(path, stamp(path))


def ignore_bytecode_of(folders: list[str]) -> None:
    """Python trusts cached bytecode by the second, and so can miss a quick edit of the same length."""
    from importlib.machinery import SourceFileLoader

    prefixes, cached = tuple(os.path.join(folder, "") for folder in folders), SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> Any:
        if not loader.path.startswith(prefixes) or "site-packages" in loader.path:
            return cached(loader, name)
        return loader.source_to_code(loader.get_data(loader.path), loader.path)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
