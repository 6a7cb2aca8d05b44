"""Spares a step from encoding again the items of a long list that have not changed.

A node may change an item in place, so being the same object proves nothing. An item is unchanged if every container
in it still holds the very objects that it held. The garbage collector lists those far faster than Python can.
"""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import gc
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter, is_
from typing import Any

from pydantic import BaseModel

from forkpoint.values.cells import PAGE

SWEEP_EVERY = 64  # lists
_FIXED = {str, int, float, bool, type(None), bytes, decimal.Decimal, uuid.UUID, datetime.date, datetime.datetime}
_FIXED_KINDS = (type, enum.Enum)
_SIZED = {dict, list, tuple, set, frozenset}


@dataclass
class _Known:
    """Some items, their cells, and all that they consisted of just before they were encoded."""

    items: list[Any]
    cells: list[str] = field(default_factory=list)
    empty: list[Any] = field(default_factory=list)
    holders: list[Any] = field(default_factory=list)
    parts: list[Any] = field(default_factory=list)
    sized: list[Any] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    dicts: list[dict[Any, Any]] = field(default_factory=list)
    keys: list[Any] = field(default_factory=list)
    members: list[_Known] = field(default_factory=list)
    is_used: bool = True

    def holds(self) -> bool:
        try:
            return (
                not any(self.empty)
                and _are_same(gc.get_referents(*self.holders), self.parts)
                and list(map(len, self.sized)) == self.sizes
                and list(chain.from_iterable(self.dicts)) == self.keys
            )
        except RuntimeError:  # another thread is changing one
            return False


_JOINED_LISTS = attrgetter("items", "cells", "empty", "holders", "parts", "sized", "sizes", "dicts", "keys")


class UnchangedItems:
    def __init__(self) -> None:
        self._pages: dict[tuple[int, int], _Known] = {}
        self._items: dict[int, _Known] = {}
        self._lists = 0
        self._secrets: object = None

    def cells(self, items: list[Any], secrets: object, encode: Callable[[int], tuple[str, bool]]) -> list[str]:
        """`encode` gives an item's cell, and whether all of it could be saved. New `secrets` must be masked anew."""
        self._heed(secrets)
        self._lists += 1
        if self._lists % SWEEP_EVERY == 0:
            self._sweep()
        if len(items) == 1:
            return [self._item(items[0], 0, encode)[0]]
        cells = []
        for at in range(0, len(items), PAGE):
            cells += self._page(items[at : at + PAGE], at, encode)
        return cells

    def know(self, item: Any, cell: str, secrets: object) -> None:
        """Of an item that has just been decoded."""
        self._heed(secrets)
        if known := _surveyed(item):
            known.cells, self._items[id(item)] = [cell], known

    def _heed(self, secrets: object) -> None:
        if secrets is not self._secrets:
            self._pages, self._items, self._secrets = {}, {}, secrets

    def _page(self, items: list[Any], start: int, encode: Callable[[int], tuple[str, bool]]) -> list[str]:
        """A page that is not full goes by its first item alone, so that it is found again when it has grown."""
        name = id(items[0]), id(items[-1]) if len(items) == PAGE else 0
        page = self._pages.get(name)
        if not (page and _are_same(items[: len(page.items)], page.items) and page.holds()):
            page = _Known([])
        page.is_used, done = True, len(page.items)
        if done == len(items):
            return page.cells
        found = [self._item(item, start + at, encode) for at, item in enumerate(items[done:], done)]
        if found and all(known for _, known in found):
            self._pages[name] = _joined(page, [known for _, known in found if known])
        return [*page.cells, *(cell for cell, _ in found)]

    def _item(self, item: Any, at: int, encode: Callable[[int], tuple[str, bool]]) -> tuple[str, _Known | None]:
        if (known := self._items.get(id(item))) and known.holds():
            known.is_used = True
            return known.cells[0], known
        known = _surveyed(item)
        cell, is_whole = encode(at)
        if known is None or not is_whole or not known.holds():
            return cell, None
        known.cells, self._items[id(item)] = [cell], known
        return cell, known

    def _sweep(self) -> None:
        """Lets go of what no list has had since the last sweep."""
        pages = {name: page for name, page in list(self._pages.items()) if page.is_used}
        items = {name: known for name, known in list(self._items.items()) if known.is_used}
        items.update((id(known.items[0]), known) for page in pages.values() for known in page.members)
        for known in (*pages.values(), *items.values()):
            known.is_used = False
        self._pages, self._items = pages, items


def _surveyed(item: Any) -> _Known | None:
    """None if it has a part that could change unseen, such as an array."""
    known, waiting, seen = _Known([item]), [item], set[int]()
    for value in waiting:
        if (kind := type(value)) in _FIXED:
            continue
        if kind in _SIZED and not value:  # as most of a message's are
            known.empty.append(value)
            continue
        if (identity := id(value)) in seen or isinstance(value, _FIXED_KINDS):
            continue
        if kind not in _SIZED and not _is_record(value):
            return None
        seen.add(identity)
        waiting += (parts := gc.get_referents(value))
        known.holders.append(value)
        known.parts += parts
        if kind in _SIZED:
            known.sized.append(value)
            known.sizes.append(len(value))
        if kind is dict:
            known.dicts.append(value)
            known.keys += value
    return known


def _is_record(value: Any) -> bool:
    if isinstance(value, BaseModel):
        return True
    kind = type(value)
    return dataclasses.is_dataclass(kind) and kind.__new__ is object.__new__ and kind.__module__ in sys.modules


def _joined(page: _Known, added: list[_Known]) -> _Known:
    """A new page, since another thread may be reading that one."""
    columns = zip(*map(_JOINED_LISTS, (page, *added)), strict=True)
    return _Known(*map(list, map(chain.from_iterable, columns)), [*page.members, *added])  # type: ignore[arg-type,call-arg]


def _are_same(now: list[Any], before: list[Any]) -> bool:
    return len(now) == len(before) and all(map(is_, now, before))
