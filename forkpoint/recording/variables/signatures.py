"""A quick test of whether some containers still hold the very objects that they held."""

from __future__ import annotations

import ctypes
import gc
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from forkpoint.recording.variables import forms

_END = ((),)  # after each container, so that an item which moves to the next one is a change
_POINTER = ctypes.sizeof(ctypes.c_void_p)


@dataclass
class Signature:
    """The garbage collector lists what a container holds far faster than Python can."""

    holders: list[Any] = field(default_factory=list)
    parts: list[Any] = field(default_factory=list)  # while these live, an address means one object
    key_views: list[Iterable[Any]] = field(default_factory=list)  # the collector leaves out keys that are strings
    keys: list[Any] = field(default_factory=list)
    states: list[tuple[Any, Any]] = field(default_factory=list)
    _addresses: bytes | None = None

    @classmethod
    def joined(cls, others: list[Signature]) -> Signature:
        names = ("holders", "parts", "key_views", "keys", "states")
        return cls(*(list(chain.from_iterable(getattr(it, name) for it in others)) for name in names))  # type: ignore[arg-type]

    def add(self, holder: Any) -> None:
        self.holders += holder, _END
        self.parts += gc.get_referents(holder, _END)
        if issubclass(type(holder), dict):
            self.key_views.append(view := dict.keys(holder))
            self.keys += view

    def holds(self) -> bool:
        self._addresses = self._addresses or _addresses(self.parts)
        try:
            return (
                _addresses(gc.get_referents(*self.holders)) == self._addresses
                and list(chain.from_iterable(self.key_views)) == self.keys
                and all(forms.state_of(value) == state for value, state in self.states)
            )
        except RuntimeError:  # another thread is changing one
            return False


def _addresses(objects: list[Any]) -> bytes:
    """To compare these is ten times as fast as `is` on each pair."""
    held = tuple(objects)
    return ctypes.string_at(id(held) + tuple.__basicsize__, len(held) * _POINTER)
