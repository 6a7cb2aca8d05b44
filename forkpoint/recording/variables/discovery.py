"""Finds the project's namespaces, from its modules and its agent, and names each."""

from __future__ import annotations

import contextlib
import enum
import functools
import gc
import types
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import Any

from forkpoint.recording.variables import forms, namespaces, own_code
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.namespaces import Namespace

LONGEST_SEARCHED = 500  # a longer list or dict is data, and holds no nodes or tools

_AGENT_LIBRARIES = ("langgraph", "langchain", "smolagents", "deepagents")
_STORAGE = ("langgraph.store", "langgraph.checkpoint", "langgraph.cache", "langgraph.channels", "smolagents.memory")
_WRAPPERS = (types.MethodType, types.CellType, staticmethod, classmethod, property, functools.cached_property)
_WRAPPERS += (functools.partial, type(functools.cache(len)))  # type: ignore[assignment]


class Discovery:
    def __init__(self) -> None:
        self.by_identity: dict[int, Namespace] = {}  # of its subject
        self.functions: dict[str, list[types.FunctionType]] = defaultdict(list)  # by a name that leads to them
        self._seen: dict[int, Any] = {}
        self._names: set[str] = set()
        self._waiting: deque[Namespace] = deque()
        self._unnamed: list[tuple[str, str, Namespace]] = []  # each with what it is, and where it was found
        self._cells: list[tuple[str, str, str, types.CellType]] = []  # the same, and its variable

    def explore(self, modules: list[types.ModuleType], agent: Any = None) -> list[Namespace]:
        """Those that it had not found before."""
        for module in modules:
            self._add(namespaces.Globals(vars(module)), module.__name__)
        self._open_waiting()
        self._search(agent, "")
        self._open_waiting()
        found = [*self._named(), *self._closures()]
        self._unnamed, self._cells = [], []
        return found

    def _open_waiting(self) -> None:
        while self._waiting:
            for name, value in self._waiting.popleft().variables().items():
                kind = type(value)
                if (form := forms.of(value)) is Form.FIXED:
                    continue
                if form in (Form.FOREIGN, Form.COMPONENT) or (form is Form.RECORD and own_code.is_own_class(kind)):
                    self._search(value, name)
                elif image := Image.if_small(value, self.by_identity):
                    for inner in image.unopened.values():
                        self._search(inner, name)

    def _search(self, start: Any, name: str) -> None:
        """`name` is that of the variable which leads to it."""
        if own_code.is_own_function(start):
            self.functions[name].append(start)
        elif issubclass(type(start), type) or own_code.is_own_class(type(start)):
            methods = namespaces.methods_of(start if issubclass(type(start), type) else type(start))
            self.functions[name] += [it for it in methods if it.__name__.startswith("__")]
        for value, label in own_parts(start, name, self._seen):
            if type(value) is types.FunctionType:
                self._add_function(value, label)
                self.functions[name] += [] if value is start else [value]
            elif type(value) is functools.partial:
                self._add(namespaces.Partial(value), _name_of(value.func) + ".partial", label)
            elif issubclass(type(value), type):
                self._add_class(value)
            else:
                make = namespaces.Component if forms.of(value) is Form.COMPONENT else Namespace
                self._add(make(value), f"{_name_of(type(value))}()", label)
                self._add_class(type(value))

    def _add_function(self, function: types.FunctionType, label: str) -> None:
        code, module = function.__code__, str(function.__globals__.get("__name__"))
        self.functions[code.co_name].append(function)
        self._add(namespaces.Globals(function.__globals__), module)
        if (own := namespaces.Function(function)).variables():
            self._add(own, _name_of(function), label)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if cells := {name: it for name, it in cells.items() if id(it) not in self.by_identity and name != "__class__"}:
            maker = getattr(code, "co_qualname", function.__qualname__).rpartition(".<locals>")[0]
            self._cells += [(f"{module}.{maker}.<locals>", label, name, it) for name, it in cells.items()]
            self._waiting.append(closure := namespaces.Closure(cells))
            self.by_identity.update((id(it), closure) for it in cells.values())

    def _add_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if own_code.is_own_class(base) and not issubclass(base, enum.Enum) and id(base) not in self.by_identity:
                self._add(namespaces.Class(base), _name_of(base))
                for name, member in list(vars(base).items()):
                    if type(member) in (types.FunctionType, staticmethod, classmethod):
                        self._search(member, name)

    def _add(self, space: Namespace, name: str, label: str = "") -> None:
        if id(space.subject) not in self.by_identity:
            self.by_identity[id(space.subject)] = space
            self._waiting.append(space)
            self._unnamed.append((name, label, space))

    def _named(self) -> Iterator[Namespace]:
        """Several of one kind are told apart by the variable, node or tool that leads to each, and then by order."""
        counts = Counter(name for name, _, _ in self._unnamed)
        for name, label, space in self._unnamed:
            space.name = self._unused(f"{name}[{label}]" if counts[name] > 1 else name, "")
            yield space

    def _closures(self) -> list[Namespace]:
        counts, found = Counter((name, key) for name, _, key, _ in self._cells), dict[str, Namespace]()
        for name, label, key, cell in self._cells:
            name = self._unused(f"{name}[{label}]" if counts[name, key] > 1 else name, key)
            space = found.setdefault(name, namespaces.Closure({}))
            space.name, space.subject[key] = name, cell
        return list(found.values())

    def _unused(self, name: str, key: str) -> str:
        found, number = name, 1
        while found + key in self._names:
            found = f"{name}[{(number := number + 1)}]"
        self._names.add(found + key)
        return found


def warm_up(agent: Any, folders: list[str]) -> None:
    """For a process that waits for its run. What this finds out about classes and files is cached."""
    own_code.FOLDERS[:] = folders
    with contextlib.suppress(Exception):  # the run meets it too, and warns
        Discovery().explore(own_code.loaded_modules(), agent)


def own_parts(start: Any, label: str, seen: dict[int, Any], opens_tools: bool = True) -> Iterator[tuple[Any, str]]:
    """The project's functions, classes and objects within a graph, an agent or a wrapper.

    Each comes with the last key on the way to it, which in a graph is the name of its node or its tool.
    """
    waiting = [(start, label)]
    for value, label in waiting:
        kind: Any = type(value)
        if (form := forms.of(value)) is Form.FIXED or id(value) in seen:
            continue
        seen[id(value)], inner = value, list[Any]()
        if issubclass(kind, type):
            yield from [(value, label)] if own_code.is_own_class(value) else ()
        elif own_code.is_own_function(value):
            yield value, label
        elif kind is types.FunctionType:  # a library's wrapper
            inner = [*(value.__closure__ or ()), vars(value).get("__wrapped__")]
        elif form is Form.DICT and len(value) <= LONGEST_SEARCHED:
            waiting += [(it, key if type(key) is str else label) for key, it in list(dict.items(value))]
        elif form in (Form.LIST, Form.TUPLE) and len(value) <= LONGEST_SEARCHED:
            inner = list(value)
        elif kind in _WRAPPERS:
            yield from [(value, label)] if kind is functools.partial and own_code.is_own_function(value.func) else ()
            inner = _wrapped_by(value)
        elif form is Form.RECORD and own_code.is_own_class(kind):
            yield value, label
        elif _is_of_an_agent(kind) and (opens_tools or not _is_tool(kind)):
            yield from [(value, label)] if form is Form.COMPONENT else ()
            inner = [*forms.attributes(value).values(), getattr(kind, "forward", None)]
        waiting += [(it, label) for it in inner]


def _wrapped_by(wrapper: Any) -> list[Any]:
    if type(wrapper) is functools.partial:
        return [wrapper.func, *wrapper.args, *wrapper.keywords.values()]
    if hasattr(type(wrapper), "cache_info"):  # what it has cached is not the project's variable
        return [wrapper.__wrapped__]
    return [it for it in gc.get_referents(wrapper) if not issubclass(type(it), type)]


@functools.cache
def _is_of_an_agent(kind: type) -> bool:
    modules = [str(it.__module__) for it in kind.__mro__]
    return any(it.startswith(_AGENT_LIBRARIES) for it in modules) and not any(it.startswith(_STORAGE) for it in modules)


def _is_tool(kind: type) -> bool:
    return any(it.__name__ == "BaseTool" for it in kind.__mro__)


def _name_of(value: Any) -> str:
    return f"{value.__module__}.{value.__qualname__}"
