"""Values of the sandbox, as the host sees them.

A graph is a list of nodes, `[kind, type's name, labels, parts]`, with the root first. A part is a plain value, or
`[the place of a node]`. Generated code can forge one, so a graph only ever builds inert objects.
"""

from __future__ import annotations

import collections
import functools
import itertools
import re
from typing import Any

from forkpoint.integrations.smolagents.interpreter_pickling import ToolReference
from forkpoint.integrations.smolagents.sandbox.monty import allowed_values
from forkpoint.values.lost import Lost

Graph = list[list[Any]]

_MUTABLE = {"dict": dict, "list": list, "set": set}
_LEAVING = {("dict", "Counter"), *((kind, kind) for kind in (*_MUTABLE, "tuple", "frozenset"))}


class UnfitError(TypeError):
    """A value cannot cross."""


class StandIn:
    """Shows an object that lives in the sandbox."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} object>"


def plain(graph: Graph) -> Any:
    """The root, if all of it can leave the sandbox as it is."""
    for kind, name, labels, _ in graph:
        if (kind, name) not in _LEAVING and not (kind == "tuple" and labels):
            raise UnfitError(f"a {name} cannot leave the sandbox. {allowed_values.PLAIN}")
    return EditableCopy(graph).root


class EditableCopy:
    """Objects with the shape and the aliases of a graph, to be shown and edited."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._objects = {place: _shell(*node[:3]) for place, node in enumerate(graph) if not _is_frozen(node[0])}
        for place, (kind, _, labels, parts) in enumerate(graph):
            _fill(self._whole([place]), kind, labels, [self._whole(part) for part in parts])
        self.root = self._objects[0]

    def _whole(self, part: Any) -> Any:
        if type(part) is not list:
            if not allowed_values.is_leaf(part):
                raise UnfitError(f"a {type(part).__name__} cannot leave the sandbox. {allowed_values.PLAIN}")
            return part
        if part[0] not in self._objects:
            kind, name, labels, parts = self._graph[part[0]]
            items = [self._whole(it) for it in parts]
            make: Any = frozenset if kind == "frozenset" else _record(name, *labels)._make if labels else tuple
            self._objects[part[0]] = make(items)
        return self._objects[part[0]]

    def remember(self) -> None:
        """Call it before an edit."""
        self._before = {place: _contents(value) for place, value in self._objects.items()}

    def changes(self) -> Graph:
        """`[place, kind, labels, parts]` for each object that is new or was changed in place since `remember`."""
        places = {id(value): place for place, value in self._objects.items()}
        changes: Graph = []
        unused = itertools.count(len(self._graph))

        def part(value: Any) -> Any:
            if allowed_values.is_leaf(value):
                return value
            if id(value) not in places:
                kind = type(value).__name__
                if type(value) not in (dict, list, set, tuple, frozenset):
                    raise UnfitError(f"a new {kind} cannot enter the sandbox. {allowed_values.PLAIN}")
                parts = [part(it) for it in _contents(value)[1]]
                places[id(value)] = next(unused)
                changes.append([places[id(value)], kind, None, parts])
            return [places[id(value)]]

        for place, value in self._objects.items():
            (old_labels, old), (labels, new) = self._before[place], _contents(value)
            if labels == old_labels and len(old) == len(new) and all(a is b for a, b in zip(old, new, strict=True)):
                continue
            kind, name = self._graph[place][:2]
            if kind not in (*_MUTABLE, "instance"):
                raise UnfitError(f"a {name} in the sandbox cannot be edited in parts. Edit the code that makes it.")
            if set(old_labels) - set(labels):
                raise UnfitError(f"the sandbox cannot remove an attribute of a {name}. Set it to null.")
            parts = [part(it) for it in new]
            changes.append([place, kind, labels, parts])
        return changes


def _is_frozen(kind: str) -> bool:
    return kind in ("tuple", "frozenset")


@functools.cache
def _stand_in(name: str) -> type:
    return type(name, (StandIn,), {})


@functools.cache
def _record(name: str, *labels: str) -> Any:
    return collections.namedtuple(re.sub(r"\W", "_", name), labels, rename=True)


def _shell(kind: str, name: str, labels: Any) -> Any:
    if kind in _MUTABLE:
        return collections.Counter() if (kind, name) == ("dict", "Counter") else _MUTABLE[kind]()
    if kind == "tool":
        return ToolReference(labels)
    if kind == "lost":
        return Lost(name)
    shell = _stand_in(name)()
    if kind == "opaque":
        shell.repr = re.sub(r" at 0x[0-9a-f]+", "", labels)
    return shell


def _fill(value: Any, kind: str, labels: Any, parts: list[Any]) -> None:
    if kind == "dict":
        dict.update(value, zip(parts[::2], parts[1::2], strict=True))
    elif kind == "list":
        value.extend(parts)
    elif kind == "set":
        value.update(parts)
    elif kind == "instance":
        vars(value).update(zip(labels, parts, strict=True))


def _contents(value: Any) -> tuple[list[str], list[Any]]:
    if isinstance(value, (StandIn, ToolReference)):
        return list(vars(value)), list(vars(value).values())
    if isinstance(value, dict):
        return [], [it for pair in value.items() for it in pair]
    return [], [] if type(value) is Lost else list(value)
