"""The variables that one agent's code uses, under names that a recorded program and its forks agree on.

A program has modules and objects that a fork lacks, so only what the agent leads to counts.
"""

from __future__ import annotations

import dis
import enum
import functools
import os
import sys
import types
from collections import Counter
from typing import Any

from forkpoint.recording.variables import forms, namespaces, own_code
from forkpoint.recording.variables.discovery import Discovery, own_parts
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.namespaces import Namespace
from forkpoint.store.variable_changes import OF_PROGRAM

MOST_PARTS, MOST_BULK_BYTES = 50_000, 4 << 20  # of a value that is followed in the user's own program
_MAIN = ("__main__", "__mp_main__")


class ProgramSpaces(Discovery):
    """A module's variable that holds an object of the project's class is one value here, with its attributes inside."""

    def __init__(self, agent: Any) -> None:
        super().__init__()
        self.used: list[tuple[Namespace, set[str]]] = []  # each with the names of the variables that count
        self.unloaded: set[str] = set()  # the modules that the code imports, and that are not there yet
        self._modules: dict[int, tuple[Namespace, set[str]]] = {}
        self._mentioned: set[str] = set()
        self._found: list[tuple[Namespace, str, str]] = []  # each with what it is, and where it was found
        self._closed: list[tuple[Namespace, dict[str, Any]]] = []  # the variables of each that are still to be opened
        self._opened: set[tuple[int, str]] = set()
        self._walk(agent, "")
        while self._open_variables():
            pass
        self._name_all()

    def _walk(self, start: Any, name: str) -> None:
        for value, label in own_parts(start, name, self._seen):
            if type(value) is types.FunctionType:
                self.functions[name].append(value)
                self._walk_function(value, label)
            elif type(value) is functools.partial:
                self._found.append((namespaces.Partial(value), f"{_name_of(value.func)}.partial", label))
            elif issubclass(type(value), type):
                self._walk_class(value, name)
            else:
                space = (namespaces.Component if forms.of(value) is Form.COMPONENT else Namespace)(value)
                self.by_identity[id(value)] = space
                self._found.append((space, f"{_name_of(type(value))}()", label))
                self._walk_class(type(value), name)
        if own_code.is_own_function(start) and start not in self.functions[name]:
            self.functions[name].append(start)

    def _walk_class(self, kind: type, name: str) -> None:
        for base in kind.__mro__:
            if own_code.is_own_class(base) and not issubclass(base, enum.Enum) and self._is_new(base, ""):
                self._found.append((namespaces.Class(base), _name_of(base), ""))
                for key, member in list(vars(base).items()):
                    if callable(member) or type(member) in (staticmethod, classmethod, property):
                        self._walk(member, name if key.startswith("__") else key)

    def _walk_function(self, function: types.FunctionType, label: str) -> None:
        code = function.__code__
        names = {name for it in own_code.nested(code) for name in it.co_names}
        self.functions[code.co_name].append(function)
        self._mentioned.update(names, code.co_freevars, code.co_varnames)
        self._found.append((namespaces.Function(function), _name_of(function), label))
        maker = _name_of(function).rpartition(".<locals>")[0]
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if name != "__class__" and self._is_new(cell, ""):
                self._found.append((namespaces.Closure({name: cell}), f"{maker}.<locals>({name})", label))
        self._walk_globals(function.__globals__, names, set())
        self._module(function.__globals__).update(_globals_set_by(code))
        for name in _imported_by(code, function.__globals__.get("__package__") or ""):
            if (module := sys.modules.get(name)) is not None and _is_loaded(module):
                self._walk_globals(vars(module), names, set())
            elif module is None and not _is_of_library(name):
                self.unloaded.add(name)

    def _walk_globals(self, values: dict[str, Any], names: set[str], around: set[int]) -> None:
        for name in sorted(names):
            if not issubclass(type(value := values.get(name)), types.ModuleType):
                if name in values:
                    self._module(values).add(name)
            elif _is_loaded(value) and id(value) not in around:
                self._walk_globals(vars(value), names, around | {id(value)})

    def _module(self, values: dict[str, Any]) -> set[str]:
        if id(values) not in self._modules:
            self._modules[id(values)] = (space := namespaces.Globals(values)), set()
            space.name = name_of_module(values)
        return self._modules[id(values)][1]

    def _open_variables(self) -> bool:
        """False if there were no new ones."""
        known, modules = len(self._opened), list(self._modules.values())
        self._closed += [(it, it.variables()) for it, _, _ in self._found[len(self._closed) :]]
        for space, values in (it for it in self._closed if it[1]):
            for name in sorted(self._mentioned.intersection(values)):
                self._opened.add((id(space), name))
                self._open(values.pop(name), name)
        for space, names in modules:
            for name, value in values_in(space, names).items():
                if self._is_new(space, name):
                    self._open(value, name)
        return len(self._opened) > known

    def _open(self, value: Any, name: str) -> None:
        if (form := forms.of(value)) in (Form.FOREIGN, Form.COMPONENT):
            self._walk(value, name)
        elif form is not Form.FIXED:
            image = Image.if_small(value, ()) or Image(value)
            for kind in dict.fromkeys(map(type, (value, *(it for _, values in image.pages for it in values)))):
                self._walk_class(kind, name)
            for inner in image.unopened.values():
                self._walk(inner, name)

    def _is_new(self, owner: Any, name: str) -> bool:
        is_new = (id(owner), name) not in self._opened
        self._opened.add((id(owner), name))
        return is_new

    def _name_all(self) -> None:
        """Several of one kind are told apart by the variable, node or tool that leads to each, and then by order."""
        counts, taken, held = Counter(name for _, name, _ in self._found), Counter[str](), list[Any]()
        for space, name, label in self._found:
            name += f"[{label}]" if counts[name] > 1 else ""
            taken[name] += 1
            space.name = OF_PROGRAM + name + (f"[{taken[name]}]" if taken[name] > 1 else "")
            values = _data_in(space, self._mentioned)
            if type(space) in (namespaces.Function, namespaces.Partial):  # no code assigns a default or an argument
                values = {key: it for key, it in values.items() if key in vars(space.subject) or _has_parts(it)}
            if values:
                self.used.append((space, set(values)))
                held += filter(_has_parts, values.values())
        self._add_holders(held)
        for space, names in self._modules.values():
            if found := {*_data_in(space, names), *(names - space.subject.keys())}:
                self.used.append((space, found))

    def _add_holders(self, values: list[Any]) -> None:
        """A fork gives the agent a module's object as the import leaves it, so that variable counts too."""
        wanted = {id(it) for it in values if not isinstance(it, tuple)}
        for module in own_modules(len(sys.modules)) if wanted else ():
            for name, value in list(vars(module).items()):
                if id(value) in wanted and not name.startswith("__"):
                    wanted.remove(id(value))
                    self._module(vars(module)).add(name)


def values_in(space: Namespace, names: set[str]) -> dict[str, Any]:
    values = space.subject if type(space) is namespaces.Globals else space.variables()
    return {name: it for name in sorted(names & values.keys()) if (it := values.get(name, values)) is not values}


def _data_in(space: Namespace, names: set[str]) -> dict[str, Any]:
    """Less functions, classes, tools, models and the like."""
    return {name: it for name, it in values_in(space, names).items() if not (name.startswith("__") or is_code(it))}


def _has_parts(value: Any) -> bool:
    return forms.of(value) not in (Form.FIXED, Form.FOREIGN)


def is_code(value: Any) -> bool:
    if (form := forms.of(value)) is not Form.FOREIGN:
        return form is Form.COMPONENT
    return callable(value) or any(not {"invoke", "__get__"}.isdisjoint(vars(it)) for it in type(value).__mro__)


def is_too_large(value: Any, most: int = MOST_PARTS) -> bool:
    parts, seen, waiting = 0, set(), [value]
    for it in waiting:
        if (form := forms.of(it)) in (Form.FIXED, Form.FOREIGN, Form.COMPONENT, Form.STATEFUL) or id(it) in seen:
            continue
        seen.add(id(it))
        if form is Form.BULK:
            parts += forms.bytes_in(it) * MOST_PARTS // MOST_BULK_BYTES
        elif (parts := parts + (8 if form is Form.RECORD else len(it))) <= most:
            waiting += copy.values() if type(copy := forms.copy_of(it, form)) is dict else copy
        if parts > most:
            return True
    return False


def name_of_module(values: dict[str, Any]) -> str:
    return OF_PROGRAM + _module_name(values)


@functools.lru_cache(maxsize=1)
def own_modules(count: int) -> list[types.ModuleType]:
    """Each after those that it imports. They are sought again once the count of modules changes."""
    found = [(name, it) for name, it in list(sys.modules.items()) if _is_loaded(it)]
    return [it for name, it in sorted(found, key=lambda pair: pair[0] in _MAIN)]


@functools.lru_cache(maxsize=4096)
def _imported_by(code: types.CodeType, package: str) -> list[str]:
    """The full names of the modules that its `import` statements may give."""
    found: list[str] = []
    for inner in (it for it in own_code.nested(code) if dis.opmap["IMPORT_NAME"] in it.co_code[::2]):
        steps = [it for it in dis.get_instructions(inner) if it.opname != "EXTENDED_ARG"]
        for level, names, it in zip(steps, steps[1:], steps[2:], strict=False):
            if it.opname == "IMPORT_NAME":
                base = package.rsplit(".", level.argval - 1)[0] if level.argval else ""
                module = f"{base}.{it.argval}".strip(".")
                found += [module, *(f"{module}.{name}" for name in names.argval or ())]
    return found


def _is_loaded(module: Any) -> bool:
    """Whether it is the project's own, and no lazy one, which a look would load."""
    return own_code.is_own_module(module) and "__getattribute__" not in _overridden_by(type(module))


def _overridden_by(kind: type) -> set[str]:
    return {name for it in kind.__mro__[: kind.__mro__.index(types.ModuleType)] for name in vars(it)}


def _is_of_library(name: str) -> bool:
    module = sys.modules.get(package := name.partition(".")[0])
    has_file = type(module) is types.ModuleType and vars(module).get("__file__")
    return package in sys.stdlib_module_names or bool(has_file and not own_code.is_own_module(module))


@functools.lru_cache(maxsize=4096)
def _globals_set_by(code: types.CodeType) -> set[str]:
    codes = (it for it in own_code.nested(code) if dis.opmap["STORE_GLOBAL"] in it.co_code[::2])
    return {it.argval for inner in codes for it in dis.get_instructions(inner) if it.opname == "STORE_GLOBAL"}


def _module_name(values: dict[str, Any]) -> str:
    """A script goes by its file, since it may also be served or imported."""
    name, file = str(values.get("__name__")), values.get("__file__")
    if name not in _MAIN or type(file) is not str:
        return name
    return f"{values.get('__package__') or ''}.{os.path.splitext(os.path.basename(file))[0]}".lstrip(".")


def _name_of(value: Any) -> str:
    module = sys.modules.get(value.__module__) if value.__module__ in _MAIN else None
    return f"{_module_name(vars(module)) if module else value.__module__}.{value.__qualname__}"
