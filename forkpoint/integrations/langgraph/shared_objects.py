"""Keeps two references to one object in a graph's state as one, for a graph that goes on as if it had never stopped.

Cells have no identity. So a checkpoint that has such an object also has, under `CHANNEL`, format 1:
`{"format": 1, "pairs": [[PATH, PATH], ...]}`. The first path of a pair is to get the object at the second.
Messages are left out: they are most of a state, and are replaced rather than changed.
"""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Send

from forkpoint.recording.timeline import Snapshot
from forkpoint.recording.variables import edits, forms
from forkpoint.recording.variables.forms import Form
from forkpoint.values.codec import ValueCodec

FORMAT = 1
CHANNEL = "__shared__"

_CHANGING = (Form.LIST, Form.DICT, Form.SET, Form.RECORD, Form.BULK)
Path = tuple[Any, ...]


class _IsFollowed(dict[type, bool]):
    def __missing__(self, kind: type) -> bool:
        is_followed = kind is Send or forms.of_class(kind) in (*_CHANGING, Form.TUPLE)
        return self.setdefault(kind, is_followed and not issubclass(kind, BaseMessage))


_FOLLOWED = _IsFollowed()


@dataclass(frozen=True)
class _Survey:
    value: Any
    cell: str
    identities: set[int] | None  # of its containers. None if it may have one twice


class SharedObjects:
    """Of one call of a graph. It goes through a channel only when that has changed."""

    def __init__(self, codec: ValueCodec) -> None:
        self._codec = codec
        self._surveys: dict[str, _Survey] = {}

    def added_to(self, snapshot: Snapshot, values: dict[str, Any]) -> Snapshot:
        values = {name: it for name, it in values.items() if _is_followed(it)}
        if not (values and self._may_share(values, snapshot.cells) and (pairs := _pairs(values))):
            return snapshot
        cell = self._codec.encoder().exact({"format": FORMAT, "pairs": pairs})
        return replace(snapshot, cells={**snapshot.cells, CHANNEL: cell})

    def _may_share(self, values: dict[str, Any], cells: dict[str, str]) -> bool:
        earlier: list[set[int]] = []
        for name, value in values.items():
            known = self._surveys.get(name)
            if not (known and known.value is value and known.cell == cells[name]):
                known = self._surveys[name] = _Survey(value, cells[name], _identities(value))
            if known.identities is None or not all(map(known.identities.isdisjoint, earlier)):
                return True
            earlier.append(known.identities)
        return False


def share_again(codec: ValueCodec, values: dict[str, Any]) -> dict[str, Any]:
    """Returns the channels that are to get another object. Two values that an edit has made unequal stay two."""
    stored, replaced = values.get(CHANNEL), dict[str, Any]()
    for path, source in stored["pairs"] if stored and stored["format"] == FORMAT else ():
        with contextlib.suppress(LookupError, TypeError):  # an edit has taken one away
            holder, shared = _at(values, path[:-1]), _at(values, source)
            if codec.encoder().exact(_at(holder, path[-1:])) == codec.encoder().exact(shared):
                setattr(holder, "arg", shared) if type(holder) is Send else edits.put(holder, path[-1], [shared])
                replaced |= {path[0]: shared} if holder is values else {}
    return replaced


def _is_followed(value: Any) -> bool:
    return _FOLLOWED[type(value)] and not (type(value) is list and value and isinstance(value[0], BaseMessage))


def _identities(value: Any) -> set[int] | None:
    found, level = set[int](), [value]
    while level:
        identities = [id(it) for it in level if type(it) is not tuple]
        expected = len(found) + len(identities)
        found.update(identities)
        if len(found) < expected:
            return None
        inner = [it for it in gc.get_referents(*level) if _FOLLOWED[type(it)]]
        level = [it for it in inner if type(it) is not list or _is_followed(it)]
    return found


def _pairs(values: dict[str, Any]) -> list[list[list[Any]]]:
    """An object within a tuple cannot be replaced, so it is the one that stays."""
    places: dict[int, list[tuple[bool, Path]]] = {}
    waiting: list[tuple[Any, Path, bool]] = [(it, (name,), True) for name, it in values.items()]
    for value, path, can_be_set in waiting:
        if not isinstance(value, (tuple, frozenset)):
            places.setdefault(id(value), []).append((can_be_set, path))
            if len(places[id(value)]) > 1:
                continue
        parts = ((key, it) for key, it in _parts(value) if type(key) in (str, int) and _is_followed(it))
        waiting += [(it, (*path, key), not isinstance(value, tuple)) for key, it in parts]
    ordered = (sorted(it, key=lambda place: place[0]) for it in places.values() if len(it) > 1)
    return [[list(path), list(first[1])] for first, *others in ordered for can_be_set, path in others if can_be_set]


def _parts(value: Any) -> Iterable[tuple[Any, Any]]:
    if type(value) is Send:
        return [("arg", value.arg)]
    if (form := forms.of(value)) in (Form.SET, Form.BULK):
        return ()
    copy = forms.copy_of(value, form)
    return copy.items() if type(copy) is dict else enumerate(copy)


def _at(value: Any, path: list[Any]) -> Any:
    for key in path:
        value = value.arg if type(value) is Send else edits.part(value, key)
    return value
