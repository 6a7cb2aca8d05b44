"""Remembers what is costly to work out, for pages that are drawn again at every change."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """Unlike `functools.lru_cache`, it keeps only a key and not the rows. A key must hold all that can change."""

    def __init__(self, size: int) -> None:
        self._size, self._known = size, dict[Hashable, T]()

    def get(self, key: Hashable) -> T | None:
        return self._known.get(key)

    def put(self, key: Hashable, value: T) -> T:
        if len(self._known) >= self._size:
            self._known.clear()
        self._known[key] = value
        return value

    def of(self, key: Hashable, work_out: Callable[[], T]) -> T:
        return self.put(key, work_out()) if (known := self.get(key)) is None else known
