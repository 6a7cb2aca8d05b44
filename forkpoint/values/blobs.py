"""Bytes, stored once under their digest."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from forkpoint.errors import NotFoundError
from forkpoint.values.unchanged_items import UnchangedItems

Fetch = Callable[[Sequence[str]], dict[str, bytes]]

Load = Callable[[list[str], list[str]], dict[str, bytes]]  # takes digests, and those of them that are new to it
CHUNK = 1 << 20
MOST_VIEWS = 500
PART_BYTES = 32 << 20  # PostgreSQL takes no more than 1 GB at once


def complete(found: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    if not found.keys() >= set(keys):
        raise NotFoundError("This value is no longer stored. Its run may have been deleted.")
    return found


def digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def putting_in(blobs: dict[str, bytes]) -> Callable[[bytes], str]:
    """A function that adds a blob to these, and returns its digest."""

    def put(data: bytes) -> str:
        blobs[key := digest(data)] = data
        return key

    return put


class Blobs:
    """The blobs that a process knows. New ones wait in memory, so that they commit with the row that refers to them."""

    def __init__(self, load: Load) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._stored: set[str] = set()
        self.members: dict[tuple[type, str], str] = {}  # the cells of enums' members, and of other fixed parts
        self.views: dict[str, str] = {}  # of the latest Sends, by the cell of their fields
        self.texts: dict[str, str] = {}  # the long ones in the run's inputs, by digest. Its state has most of them too
        self.unchanged = UnchangedItems()  # its cells name blobs that were put here
        self.large: dict[int, Any] = {}  # and so does what `large_values` remembers
        self._waiting: dict[str, bytes] = {}

    def put(self, data: bytes | memoryview) -> str:
        key = digest(data)
        if key not in self._stored:
            with self._lock:
                self._waiting[key] = bytes(data)
        return key

    def put_chunks(self, data: memoryview) -> list[str]:
        return [self.put(data[start : start + CHUNK]) for start in range(0, len(data), CHUNK)]

    def take_waiting(self, other: Blobs) -> None:
        """So that cells which were made for another connection can be stored through this one."""
        with other._lock:
            waiting = dict(other._waiting)
        with self._lock:
            self._waiting |= waiting

    def keep_view(self, fields: str, view: str) -> str:
        if len(self.views) >= MOST_VIEWS:
            self.views.clear()
        self.views[fields] = view
        return view

    def fetch(self, keys: Sequence[str]) -> dict[str, bytes]:
        with self._lock:
            found = {key: self._waiting[key] for key in keys if key in self._waiting}
        if missing := [key for key in keys if key not in found]:
            loaded = self._load(missing, [key for key in missing if key not in self._stored])
            found.update(loaded)
            self._stored.update(loaded)
        return complete(found, keys)

    def count_on(self, keys: list[str]) -> None:
        """Does what `fetch` does for stored blobs, but reads nothing."""
        if new := [key for key in keys if key not in self._stored]:
            self._load([], new)
            self._stored.update(new)

    @contextmanager
    def storing(self) -> Iterator[list[dict[str, bytes]]]:
        """What the block is to commit, in a part for each statement. If it fails, they wait for the next one."""
        with self._lock:
            waiting = dict(self._waiting)
        keys = sorted(waiting)  # in one order for every run, or two that store the same values would deadlock
        parts: list[dict[str, bytes]] = []
        room = 0
        for key in keys:
            if room <= 0:
                parts.append({})
                room = PART_BYTES
            parts[-1][key] = waiting[key]
            room -= len(waiting[key])
        yield parts
        with self._lock:
            self._stored.update(keys)
            for key in keys:
                self._waiting.pop(key, None)
