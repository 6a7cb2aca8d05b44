"""Keeps two references to one object in a graph's state as one, for a graph that goes on as if it had never stopped.

Cells have no identity. So a checkpoint that has such an object also has, under `CHANNEL`, format 1:
`{"format": 1, "pairs": [[PATH, PATH], ...]}`. The first path of a pair is to get the object at the second.
A pair with a third item stands for that many neighbours in two lists of messages.

Messages are most of a state, so they are never opened, and a list of them is gone through only by compiled code. Such a
list in a `Send` is left out, since a stock agent sends its whole state with each tool call.
"""

from __future__ import annotations

import bisect
import contextlib
import gc
import itertools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Send

from forkpoint.recording.timeline import Snapshot
from forkpoint.recording.variables import edits, forms
from forkpoint.recording.variables.forms import Form
from forkpoint.store.langgraph_names import SENDS
from forkpoint.values.codec import ValueCodec

FORMAT = 1
CHANNEL = "__shared__"

_CHANGING = (Form.LIST, Form.DICT, Form.SET, Form.RECORD, Form.BULK)
Path = tuple[Any, ...]


class _IsFollowed(dict[type, bool]):
    def __missing__(self, kind: type) -> bool:
        return self.setdefault(kind, kind is Send or forms.of_class(kind) in (*_CHANGING, Form.TUPLE))


class _IsMessage(dict[type, bool]):
    def __missing__(self, kind: type) -> bool:
        return self.setdefault(kind, issubclass(kind, BaseMessage))


_FOLLOWED, _MESSAGE = _IsFollowed(), _IsMessage()


@dataclass(frozen=True)
class _Survey:
    value: Any
    cell: str
    identities: set[int] | None  # of its containers and messages. None if it may have one twice


class SharedObjects:
    """Of one call of a graph. It goes through a channel only when that has changed."""

    def __init__(self, codec: ValueCodec) -> None:
        self._codec = codec
        self._surveys: dict[str, _Survey] = {}

    def added_to(self, snapshot: Snapshot, values: dict[str, Any]) -> Snapshot:
        values = {name: it for name, it in values.items() if _FOLLOWED[type(it)]}
        if not (values and self._may_share(values, snapshot.cells) and (pairs := _pairs(values))):
            return snapshot
        cell = self._codec.encoder().exact({"format": FORMAT, "pairs": pairs})
        return replace(snapshot, cells={**snapshot.cells, CHANNEL: cell})

    def _may_share(self, values: dict[str, Any], cells: dict[str, str]) -> bool:
        earlier: list[set[int]] = []
        for name, value in values.items():
            known = self._surveys.get(name)
            if not (known and known.value is value and known.cell == cells[name]):
                known = self._surveys[name] = _Survey(value, cells[name], _identities(value, name == SENDS))
            if known.identities is None or not all(map(known.identities.isdisjoint, earlier)):
                return True
            earlier.append(known.identities)
        return False


def share_again(codec: ValueCodec, values: dict[str, Any]) -> dict[str, Any]:
    """Returns the channels that are to get another object. Two values that an edit has made unequal stay two."""
    stored, replaced = values.get(CHANNEL), dict[str, Any]()
    for path, source in _one_by_one(stored["pairs"] if stored and stored["format"] == FORMAT else []):
        with contextlib.suppress(LookupError, TypeError):  # an edit has taken one away
            holder, shared = _at(values, path[:-1]), _at(values, source)
            if codec.encoder().exact(_at(holder, path[-1:])) == codec.encoder().exact(shared):
                setattr(holder, "arg", shared) if type(holder) is Send else edits.put(holder, path[-1], [shared])
                replaced |= {path[0]: shared} if holder is values else {}
    return replaced


def _one_by_one(pairs: list[list[Any]]) -> Iterator[tuple[list[Any], list[Any]]]:
    for path, source, *length in pairs:
        yield path, source
        for step in range(1, *length) if length else ():
            yield [*path[:-1], path[-1] + step], [*source[:-1], source[-1] + step]


def _is_messages(value: Any) -> bool:
    return type(value) is list and bool(value) and _MESSAGE[type(value[0])]


def _identities(value: Any, is_sent: bool) -> set[int] | None:
    found, level = set[int](), [value]
    while level:
        lists = [it for it in level if type(it) is list and _is_messages(it)]
        opened = [it for it in level if not (_MESSAGE[type(it)] or (lists and _is_messages(it)))]
        if is_sent and lists:
            level, lists = [it for it in level if not _is_messages(it)], []
        identities = [id(it) for it in level if type(it) is not tuple]
        expected = len(found) + len(identities) + sum(map(len, lists))
        found.update(identities, *(map(id, it) for it in lists))
        if len(found) < expected:
            return None
        level = [it for it in gc.get_referents(*opened) if _FOLLOWED[type(it)]]
    return found


def _pairs(values: dict[str, Any]) -> list[list[Any]]:
    """An object within a tuple cannot be replaced, so it is the one that stays."""
    places: dict[int, list[tuple[bool, Path]]] = {}
    listed = _ListedMessages()
    waiting: list[tuple[Any, Path, bool]] = [(it, (name,), True) for name, it in values.items()]
    for value, path, can_be_set in waiting:
        if (is_messages := _is_messages(value)) and path[0] == SENDS:
            continue
        if not isinstance(value, (tuple, frozenset)):
            places.setdefault(id(value), []).append((can_be_set, path))
            if len(places[id(value)]) > 1:
                continue
        if is_messages:
            listed.add(path, value)
        elif not _MESSAGE[type(value)]:
            parts = ((key, it) for key, it in _parts(value) if type(key) in (str, int) and _FOLLOWED[type(it)])
            waiting += [(it, (*path, key), not isinstance(value, tuple)) for key, it in parts]
    for identity in places.keys() & listed.first.keys():
        places[identity].append((True, listed.path_at(listed.first[identity])))
    ordered = (sorted(it, key=lambda place: place[0]) for it in places.values() if len(it) > 1)
    pairs = [[list(path), list(first[1])] for first, *others in ordered for can_be_set, path in others if can_be_set]
    return [*pairs, *listed.repeats]


class _ListedMessages:
    """Numbers the messages of all lists in one row, with a gap after each list so that no stretch spans two."""

    def __init__(self) -> None:
        self.first: dict[int, int] = {}  # by each message's identity, its lowest number
        self.repeats: list[list[Any]] = []  # the pairs for messages that were met before
        self._lists: list[tuple[int, Path]] = []  # each with its first number
        self._next = 0

    def add(self, path: Path, messages: list[Any]) -> None:
        number, self._next = self._next, self._next + len(messages) + 1
        self._lists.append((number, path))
        firsts = map(self.first.setdefault, map(id, messages), itertools.count(number))
        for distance, stretch in itertools.groupby(map(operator.sub, itertools.count(number), firsts)):
            length = len(list(stretch))
            if distance:
                self.repeats.append([list(self.path_at(number)), list(self.path_at(number - distance)), length])
            number += length

    def path_at(self, number: int) -> Path:
        start, path = self._lists[bisect.bisect(self._lists, number, key=operator.itemgetter(0)) - 1]
        return *path, number - start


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
