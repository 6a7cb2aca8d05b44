"""The user's modules in the running program: where each is, and which of its objects a fork will find there again."""

from __future__ import annotations

import functools
import os
import sys
import types
from typing import Any

from forkpoint.rebuilding import sources, statements
from forkpoint.rebuilding.recipes import Cut, ModulePlace
from forkpoint.rebuilding.sources import Names
from forkpoint.rebuilding.statements import Plan
from forkpoint.rebuilding.watched import Watch

MAIN = ("__main__", "__mp_main__")
_NO_IDENTITY = {str, bytes, int, float, bool, tuple, frozenset, type(None), types.ModuleType}

FIRST_CALLS: dict[str, int] = {}  # by file, the first top-level line that was seen to run an agent


class _Index:
    """The globals of the user's modules by their ids. It holds none of them, so each entry is checked on use."""

    def __init__(self) -> None:
        self.modules: dict[str, str] = {}  # the file of each
        self.places: dict[int, list[tuple[str, str]]] = {}
        self._size = 0

    def refresh(self) -> None:
        if self._size != len(sys.modules):
            self._size, places = len(sys.modules), dict[int, list[tuple[str, str]]]()
            files = ((name, sources.file_of(sources.names_of(it))) for name, it in list(sys.modules.items()))
            self.modules = {name: file for name, file in files if file}
            for module in self.modules:
                for key, name in _ids(sources.names_of(sys.modules.get(module))):
                    places.setdefault(key, []).append((module, name))
            self.places = places


_INDEX = _Index()


class Program:
    """As it is seen for one agent. `lines` has, by file, the top-level line that built that agent."""

    def __init__(self, lines: dict[str, int]) -> None:
        _INDEX.refresh()
        self._lines = lines
        self._cuts: dict[str, tuple[int, str]] = {}
        self._running: dict[int, list[tuple[str, str]]] = {}  # the globals of modules that may have gained some
        for module in [name for name, file in _INDEX.modules.items() if file in lines or name in MAIN]:
            for key, name in _ids(sources.names_of(sys.modules.get(module))):
                self._running.setdefault(key, []).append((module, name))

    def holders(self, value: Any) -> list[tuple[Names, str]]:
        """The modules that have it as a global, with its name there."""
        if not (places := self._running.get(id(value), []) + _INDEX.places.get(id(value), [])):
            return []
        found = ((sources.names_of(sys.modules.get(module)), name) for module, name in places)
        return [(names, name) for names, name in found if names.get(name) is value]

    def modules(self) -> list[Names]:
        return [sources.names_of(sys.modules.get(name)) for name in _INDEX.modules]

    def running_modules(self) -> list[Names]:
        found = (name for name, file in _INDEX.modules.items() if file in self._lines)
        return [sources.names_of(sys.modules.get(name)) for name in found]

    def home_of(self, value: Any) -> tuple[Names, str] | None:
        """The global that is this object, or today's form of it, once a fork has loaded that module."""
        if id(value) not in self._running and id(value) not in _INDEX.places:
            return None
        return next(((names, name) for names, name in self.holders(value) if name in self.plan(names).own), None)

    def is_steady(self, names: Names, name: str) -> bool:
        return bool(sources.file_of(names)) and name in self.plan(names).steady

    def plan(self, names: Names) -> Plan:
        return statements.plan(sources.known(str(sources.file_of(names))), self._cut(names))

    def is_script(self, names: Names) -> bool:
        return names["__name__"] in MAIN or sources.file_of(names) in FIRST_CALLS

    def stop_after(self, names: Names, name: str) -> bool:
        """Has a fork run the script up to the statement that binds the name. False if that would run too much."""
        source = sources.known(file := str(sources.file_of(names)))
        limit = statements.cut_before(source, FIRST_CALLS.get(file, sys.maxsize))
        is_bound_later = name in statements.bound_from(source, limit)
        at = statements.cut_after(source, name, limit)
        built = self._lines.get(file)
        if at is None or (is_bound_later if built is None else statements.cut_before(source, built) >= at):
            return False
        self._cuts[file] = at, name
        return True

    def place(self, names: Names) -> ModulePlace:
        if not (file := sources.file_of(names)):
            return ModulePlace(names["__name__"])
        source, at = sources.known(file), self._cut(names)
        cut = None if at is None else Cut(statements.keys(source), at, self._cuts.get(file, (0, ""))[1])
        name, package = names["__name__"], names.get("__package__") or ""
        return ModulePlace(name, portable(file, package.count(".") + bool(package)), source.digest, package, cut)

    def _cut(self, names: Names) -> int | None:
        if not self.is_script(names):
            return None
        if (file := str(sources.file_of(names))) in self._cuts:
            return self._cuts[file][0]
        line = min(self._lines.get(file, 0), FIRST_CALLS.get(file, sys.maxsize))
        return statements.cut_before(sources.known(file), line)


def portable(path: str, packages: int = 0) -> str:
    """From the working folder. Of a path outside it, only the file's name and its packages are kept."""
    return _portable(path, packages, Watch.folder)


def short_name(names: Names) -> str:
    """What a person would call the module."""
    if names["__name__"] not in MAIN:
        return str(names["__name__"]).lstrip("_")  # `langgraph dev` imports ./g.py as `__g`
    file = sources.file_of(names) or notebook_path(names) or "notebook"
    stem = os.path.splitext(os.path.basename(file))[0]
    package = names.get("__package__") or ""
    return (
        (package or os.path.basename(os.path.dirname(file))) if stem == "__main__" else f"{package}.{stem}".lstrip(".")
    )


def notebook_path(names: Names) -> str:
    found = names.get("__vsc_ipynb_file__") or names.get("__session__")
    return found if type(found) is str and found.endswith(".ipynb") else ""


@functools.lru_cache(maxsize=2048)
def _portable(path: str, packages: int, folder: str) -> str:
    if folder and path.startswith(os.path.join(folder, "")) and "-packages" not in path:
        return os.path.relpath(path, folder)
    return "/".join(path.split(os.sep)[-1 - packages :])


def _ids(names: Names) -> list[tuple[int, str]]:
    pairs = list(names.items())
    return [(id(it), name) for name, it in pairs if type(it) not in _NO_IDENTITY and not name.startswith("__")]
