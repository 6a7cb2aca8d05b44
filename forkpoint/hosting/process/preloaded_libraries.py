"""Makes preloaded libraries agree with the environment that the agent's code gives them.

Many libraries read variables as they are imported, and a script may set those just before its own import. So the
preloading server notes what each module reads and writes, and which modules it imports. An agent process then follows
its agent's imports through those notes. If a module would have read another value, the process asks for a server in
which it does.
"""

from __future__ import annotations

import builtins
import importlib
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import resolve_name
from typing import Any

SETTING = "_FORKPOINT_PRELOAD"
Overrides = dict[str, dict[str, str | None]]  # by module and variable: what it reads in place of the environment

_ENGINE = __name__.partition(".")[0]


@dataclass(frozen=True)
class VariableAccess:
    module: str
    name: str
    value: str | None
    is_write: bool


class PreloadedLibraries:
    """What the imports of a preloading server did with the environment."""

    def __init__(self, overrides: Overrides) -> None:
        self._overrides, self._start = overrides, dict(os.environ)
        self._accesses: list[VariableAccess] = []
        self._touched: set[tuple[str, str]] = set()
        # Sets of the modules that have accesses are kept as numbers, with one bit for each module.
        self._bits: dict[str, int] = {}
        self._brought_by: dict[str, int] = {}
        self.reached = 0  # those that the agent's imports have got to

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Wraps the preloading. What it writes to the environment is undone, until an agent imports the writer."""
        plain: Any = type(os.environ)

        def get(environ: Any, name: str) -> str:
            value = self._read(name, _found(plain, environ, name))
            if value is None:
                raise KeyError(name)
            return value

        def put(environ: Any, name: str, value: str) -> None:
            plain.__setitem__(environ, name, value)
            self._note(_importing(), name, value, is_write=True)

        def delete(environ: Any, name: str) -> None:
            plain.__delitem__(environ, name)
            self._note(_importing(), name, None, is_write=True)

        members = {"__getitem__": get, "__setitem__": put, "__delitem__": delete}
        os.environ.__class__ = type(plain.__name__, (plain,), members)
        imports: dict[str, set[str]] = defaultdict(set)
        try:
            with hearing_imports(lambda names: imports[_importing()].update(names)):
                yield
        finally:
            os.environ.__class__ = plain
            for access in self._accesses:
                if access.is_write:
                    _set(os.environ, access.name, self._start.get(access.name))
        self._bits = {module: 1 << at for at, module in enumerate({access.module for access in self._accesses})}
        self._brought_by = _spread(self._bits, imports)

    @contextmanager
    def following(self, differ: Callable[[Overrides, list[VariableAccess]], None]) -> Iterator[Callable[[], None]]:
        """Wraps the agent's import. `differ` gets the overrides that it needs, and the reads that were wrong.

        Call what it yields once the agent is loaded: a module that is imported later finds that environment.
        """

        def check(bits: int, environ: MutableMapping[str, str]) -> None:
            modules = {module for module, bit in self._bits.items() if bit & bits}
            if wrong := self._go_through(modules, environ):
                differ(self._corrected(wrong), wrong)

        def reach(names: Iterable[str]) -> None:
            new = 0
            for name in names:
                new |= self._brought_by.get(name, 0) & ~self.reached
            if new:
                self.reached |= new
                check(new, os.environ)

        def finish() -> None:
            stop()
            check(~self.reached, dict(os.environ))

        with hearing_imports(reach) as stop:
            yield finish

    def _go_through(self, modules: set[str], environ: MutableMapping[str, str]) -> list[VariableAccess]:
        """Makes the writes of these modules. Returns the reads that would now differ, with their right values."""
        wrong = []
        for access in self._accesses:
            if access.module not in modules:
                continue
            if not access.is_write and environ.get(access.name) != access.value:
                wrong.append(VariableAccess(access.module, access.name, environ.get(access.name), False))
            elif access.is_write and not any(it.name == access.name for it in wrong):
                _set(environ, access.name, access.value)
        return wrong

    def _corrected(self, reads: list[VariableAccess]) -> Overrides:
        """Without those that change nothing, so that agents share a server wherever they can."""
        written = {access.name for access in self._accesses if access.is_write}
        overrides = {module: dict(values) for module, values in self._overrides.items()}
        for read in reads:
            overrides.setdefault(read.module, {})[read.name] = read.value
            if read.value == self._start.get(read.name) and read.name not in written:
                del overrides[read.module][read.name]
        return {module: values for module, values in overrides.items() if values}

    def _read(self, name: str, value: str | None) -> str | None:
        module = _importing()
        if not any(it.is_write and it.name == name and it.module == module for it in self._accesses):
            value = self._overrides.get(module, {}).get(name, value)
        if (module, name) not in self._touched:
            self._note(module, name, value, is_write=False)
        return value

    def _note(self, module: str, name: str, value: str | None, is_write: bool) -> None:
        if module:
            self._touched.add((module, name))
            self._accesses.append(VariableAccess(module, name, value, is_write))


def _spread(bits: dict[str, int], imports: dict[str, set[str]]) -> dict[str, int]:
    """Gives each module the bits of all that it imports, directly or not, so that no agent process has to search."""
    importers = defaultdict(list)
    for module, names in imports.items():
        for name in names:
            importers[name].append(module)
    spread, changed = dict(bits), set(bits)
    while changed:
        name = changed.pop()
        for module in importers[name]:
            if spread[name] & ~(known := spread.get(module, 0)):
                spread[module] = known | spread[name]
                changed.add(module)
    return spread


def _importing() -> str:
    """The module whose top level is running, or nothing if that is Forkpoint's own."""
    frame: Any = sys._getframe(1)
    while frame and not (frame.f_code.co_name == "<module>" and frame.f_globals.get("__spec__")):
        frame = frame.f_back
    name = frame.f_globals["__spec__"].name if frame else ""
    return "" if name.partition(".")[0] == _ENGINE else name


@contextmanager
def hearing_imports(hear: Callable[[list[str]], None]) -> Iterator[Callable[[], None]]:
    """Tells of each import before it is made, also of a module that is loaded already. It yields a way to stop."""
    statement, function, is_on = builtins.__import__, importlib.import_module, True

    def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if is_on:
            hear(modules_named("." * level + name, globals and globals.get("__package__"), fromlist))
        return statement(name, globals, locals, fromlist, level)

    def import_module(name: str, package: str | None = None) -> Any:
        if is_on:
            hear(modules_named(name, package, ()))
        return function(name, package)

    def stop() -> None:
        nonlocal is_on
        is_on = False  # a module may have kept either function
        if builtins.__import__ is import_:
            builtins.__import__ = statement
        if importlib.import_module is import_module:
            importlib.import_module = function

    builtins.__import__, importlib.import_module = import_, import_module
    try:
        yield stop
    finally:
        stop()


def modules_named(name: str, package: str | None, members: Any) -> list[str]:
    """The modules that an import may run: this one, the packages above it, and its members."""
    try:
        name = resolve_name(name, package)
    except (ImportError, AttributeError, TypeError):
        return []  # the import itself says what is wrong
    found = [f"{name}.{member}" for member in members or ()]
    while name:
        found.append(name)
        name = name.rpartition(".")[0]
    return found


def _found(plain: Any, environ: Any, name: str) -> str | None:
    try:
        return plain.__getitem__(environ, name)  # type: ignore[no-any-return]
    except KeyError:
        return None


def _set(environ: MutableMapping[str, str], name: str, value: str | None) -> None:
    if value is None:
        environ.pop(name, None)
    else:
        environ[name] = value
