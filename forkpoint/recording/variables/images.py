"""What a value consisted of at one moment, and a quick test of whether it still does."""

from __future__ import annotations

import ctypes
import gc
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from forkpoint.cached_attribute import cached_property
from forkpoint.masking import SECRETS
from forkpoint.recording import volatile_values
from forkpoint.recording.variables import forms
from forkpoint.recording.variables.forms import Form
from forkpoint.values.blobs import digest

MOST_SMALL_PARTS = 2000  # which take about 20 microseconds to test
DEEPEST_DIGESTED = 30

_COMMON = frozenset({str, int, float, bool, type(None)})
_END = ((),)  # after each container, so that an item which moves to the next one is a change
_POINTER = ctypes.sizeof(ctypes.c_void_p)


@dataclass
class Signature:
    """The very objects that some containers hold. The garbage collector lists those far faster than Python can."""

    holders: list[Any] = field(default_factory=list)
    parts: list[Any] = field(default_factory=list)  # while these live, an address means one object
    key_views: list[Iterable[Any]] = field(default_factory=list)  # the collector leaves out keys that are strings
    keys: list[Any] = field(default_factory=list)
    states: list[tuple[Any, Any]] = field(default_factory=list)
    _addresses: bytes | None = None

    @classmethod
    def joined(cls, others: list[Signature]) -> Signature:
        names = ("holders", "parts", "key_views", "keys", "states")
        return cls(*(list(chain.from_iterable(getattr(it, name) for it in others)) for name in names))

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


class Image:
    """A shallow copy of each container in a value."""

    def __init__(self, root: Any) -> None:
        self.root, self.signature = root, Signature()
        self.copies: dict[int, Any] = {}  # by identity
        self.unopened: dict[int, Any] = {}  # the same

    @classmethod
    def of(cls, root: Any, stops: Container[int], only_if_small: bool = False) -> Image | None:
        """It does not open the objects whose identities are in `stops`."""
        image, waiting = cls(root), [root]
        copies, signature = image.copies, image.signature
        for value in waiting:
            if (form := forms.of(value)) is Form.FIXED or (key := id(value)) in copies:
                continue
            if form is Form.FOREIGN or form is Form.COMPONENT or key in stops:
                image.unopened[key] = value
            elif only_if_small and (form is Form.BULK or len(signature.parts) + _size(value, form) > MOST_SMALL_PARTS):
                return None
            elif form is Form.STATEFUL or form is Form.BULK:
                copies[key] = forms.state_of(value)
                signature.states.append((value, copies[key]))
            else:
                for holder in (*forms.attribute_dicts(value), value) if form is Form.RECORD else (value,):
                    signature.add(holder)  # before the copy, so that a change between the two is seen later
                copy = copies[key] = forms.copy_of(value, form)
                waiting += [it for it in (copy.values() if type(copy) is dict else copy) if type(it) not in _COMMON]
        return image

    def parts_of(self, value: Any) -> Iterable[tuple[Any, Any]]:
        """Those that a path can lead to, each with its key."""
        if id(value) not in self.copies or forms.of(value) in (Form.SET, Form.STATEFUL, Form.BULK):
            return ()
        copy = self.copies[id(value)]
        return copy.items() if type(copy) is dict else enumerate(copy)

    @cached_property
    def digest(self) -> str:
        """The same in any process. Uuids and times do not count, nor does order, which threads may change."""
        return digest(SECRETS.mask(self._spelt(self.root, set(), 0)).encode(errors="backslashreplace"))

    def _spelt(self, value: Any, around: set[int], depth: int) -> str:
        if (form := forms.of(value)) is Form.FIXED:
            return volatile_values.BY_NATURE.sub("", text) if len(text := repr(value)) > 9 else text
        if id(value) not in self.copies or id(value) in around or depth > DEEPEST_DIGESTED or form is Form.BULK:
            return type(value).__name__
        if form is Form.STATEFUL:
            return repr(self.copies[id(value)])
        copy, inner = self.copies[id(value)], (around | {id(value)}, depth + 1)
        if type(copy) is dict:
            parts = [f"{self._spelt(key, *inner)}:{self._spelt(it, *inner)}" for key, it in copy.items()]
        else:
            parts = [self._spelt(it, *inner) for it in copy]
        return f"[{','.join(parts if form is Form.TUPLE else sorted(parts))}]"


def _size(value: Any, form: Form) -> int:
    return 0 if form in (Form.RECORD, Form.STATEFUL) else len(value)


def _addresses(objects: list[Any]) -> bytes:
    """To compare these is ten times as fast as `is` on each pair."""
    held = tuple(objects)
    return ctypes.string_at(id(held) + tuple.__basicsize__, len(held) * _POINTER)
