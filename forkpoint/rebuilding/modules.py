"""Loads a recorded program's modules in a fork's process, without running the program."""

from __future__ import annotations
import __future__

import ast
import contextlib
import importlib
import importlib.machinery
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from forkpoint.errors import LoadError
from forkpoint.rebuilding import sources, statements
from forkpoint.rebuilding.program import MAIN
from forkpoint.rebuilding.recipes import ModulePlace
from forkpoint.rebuilding.sources import Source, within
from forkpoint.rebuilding.statements import Plan

Guard = Callable[[], contextlib.AbstractContextManager[None]]


class MissingFileError(LoadError):
    pass


class Modules:
    """`folders` are the working folder, and then the program's others. `guard` stops code that would run an agent."""

    def __init__(self, places: list[ModulePlace], folders: list[str], guard: Guard) -> None:
        self.places, self._folders, self.guard = {it.name: it for it in places}, folders, guard
        self._loaded: dict[str, types.ModuleType] = {}

    def stand_by(self) -> None:
        """A stored value may name a class of the main script, which is then loaded."""
        for place in (it for it in self.places.values() if it.name in MAIN):
            if getattr(sys.modules.get("__main__"), "__file__", None) not in self._paths(place):
                waiting = _WaitingScript(place.name)
                vars(waiting)["load"] = lambda name=place.name: self.load(name)
                sys.modules.update(dict.fromkeys(MAIN, waiting))

    def load(self, name: str) -> types.ModuleType:
        if name not in self.places:
            return importlib.import_module(name)
        if name not in self._loaded:
            with self.guard():
                self._loaded[name] = self._load(self.places[name])
        return self._loaded[name]

    def source(self, name: str) -> Source:
        return sources.read(self._path(self.places[name]))

    def plan(self, name: str) -> Plan:
        source, cut = self.source(name), self.places[name].cut
        return statements.plan(source, cut and statements.cut_today(source, cut))

    def has_changed(self, name: str) -> bool:
        with contextlib.suppress(MissingFileError):
            return bool(self.places[name].file) and self.source(name).digest != self.places[name].digest
        return False

    def _paths(self, place: ModulePlace) -> list[str]:
        return [os.path.abspath(os.path.join(folder, place.file)) for folder in self._folders if place.file]

    def _path(self, place: ModulePlace) -> str:
        if found := next(filter(os.path.isfile, self._paths(place)), None):
            return found
        with contextlib.suppress(ImportError, ValueError):  # it may have been installed, or be elsewhere on the path
            if place.name not in MAIN and (spec := importlib.util.find_spec(place.name)) and spec.origin:
                return spec.origin
        raise MissingFileError(f"The program's file {place.file} is not in {self._folders[0]}.")

    def _load(self, place: ModulePlace) -> types.ModuleType:
        if not place.file:
            with _registered(place.name) as module:
                return module
        path = self._path(place)
        for known in (sys.modules.get(place.name), *(list(sys.modules.values()) if place.name in MAIN else ())):
            if known and sources.names_of(known).get("__file__") == path:  # a served script may have another name
                return known
        base = os.path.dirname(path)
        for _ in place.package.split(".") if place.package else ():
            base = os.path.dirname(base)
        if base not in sys.path:
            sys.path.insert(0 if place.name in MAIN else len(sys.path), base)
        if place.cut is None and _is_found_at(place.name, path):
            return importlib.import_module(place.name)
        if place.package and _is_found_at(place.package, None):
            importlib.import_module(place.package)
        with _registered(place.name) as module:
            spec = importlib.machinery.ModuleSpec(place.name, None, origin=path)
            vars(module).update(__file__=path, __package__=place.package, __spec__=None if place.name in MAIN else spec)
            _run(self.source(place.name), self.plan(place.name), vars(module))
            return module


class _WaitingScript(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name.endswith("_"):
            raise AttributeError(name)
        return getattr(vars(self)["load"](), name)


@contextlib.contextmanager
def _registered(name: str) -> Iterator[types.ModuleType]:
    module, names = types.ModuleType(name), MAIN if name in MAIN else (name,)
    before = {it: sys.modules[it] for it in names if it in sys.modules}
    sys.modules.update(dict.fromkeys(names, module))
    try:
        yield module
    except BaseException:
        for it in names:
            sys.modules.pop(it, None)
        sys.modules.update(before)
        raise


def _is_found_at(name: str, path: str | None) -> bool:
    """pytest, for one, imports files under names that do not lead to them."""
    try:
        spec = importlib.util.find_spec(name)
    except (ModuleNotFoundError, ValueError):
        return False
    return spec is not None and (path is None or os.path.realpath(spec.origin or "") == os.path.realpath(path))


def _run(source: Source, plan: Plan, names: dict[str, Any]) -> None:
    futures = [it for it in source.tree.body if isinstance(it, ast.ImportFrom) and it.module == "__future__"]
    flags = sum({getattr(__future__, name.name).compiler_flag for it in futures for name in it.names})
    # Python compiles `os.f()` differently where it has seen `import os`, and a tool is known by its compiled code.
    imported = [name for it in within(source.tree) if isinstance(it, ast.alias) for name in statements.bound_by(it)]
    unused = ast.parse("".join(f"if 0: import {name}\n" for name in dict.fromkeys(imported) if name != "*")).body
    for statement, is_required in plan.steps:
        code = compile(ast.Module([statement, *unused], []), source.path, "exec", flags, dont_inherit=True)
        with contextlib.suppress(*() if is_required else (ImportError, NameError, AttributeError)):
            exec(code, names)
    names["__doc__"] = ast.get_docstring(source.tree, clean=False)
