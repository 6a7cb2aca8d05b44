"""Spares a step from storing again a large table, array or image that has not changed.

A node may change one in place, so all of its memory is read each time. But that is one quick hash, where storing it
takes a pickle, a search for secrets and two slow hashes.
"""

from __future__ import annotations

import ctypes
import datetime
import decimal
import math
import pickle
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from forkpoint.masking import SECRETS

SMALLEST = 10_000  # cells, items or pixels
_LIBRARIES = {
    "DataFrame": "pandas.",
    "Series": "pandas.",
    "ndarray": "numpy.",
    "Image": "PIL.",
    "AgentImage": "smolagents.",
}
_FIXED = {str, int, float, bool, type(None), bytes, decimal.Decimal, datetime.date, datetime.datetime, datetime.time}
_FIXED_IN_LIBRARIES = {"NAType", "NaTType", "Timestamp", "float64", "int64"}

T = TypeVar("T")


def is_large(value: Any) -> bool:
    name = type(value).__name__
    if (library := _LIBRARIES.get(name) or (name.endswith("ImageFile") and "PIL.")) is False:
        return False
    if not f"{type(value).__module__}.".startswith(library):
        return False
    return bool((math.prod(_plain(value).size) if "Image" in name else value.size) > SMALLEST)


def _plain(value: Any) -> Any:
    """An AgentImage is an empty picture that holds the real one."""
    return value.to_raw() if type(value).__name__ == "AgentImage" else value


@dataclass
class _Known:
    fingerprint: bytes
    secrets: object
    # Copies of its arrays of objects, by the hash of their addresses. While they live, an address means one object.
    pinned: dict[bytes, Any]
    made: dict[object, Any] = field(default_factory=dict)


Remembered = dict[int, tuple[weakref.ref[Any], _Known]]  # by identity, for as long as the value lives


def forget(remembered: Remembered, is_gone: Callable[[Any], bool]) -> None:
    for _, known in list(remembered.values()):
        known.made = {name: made for name, made in known.made.items() if not is_gone(made)}


def _look_at(remembered: Remembered, value: Any) -> _Known | None:
    """None if it has a part that could change unseen."""
    key, secrets = id(value), SECRETS.version
    earlier = remembered[key][1] if key in remembered else None
    try:
        found = _Hasher(earlier.pinned if earlier else {}).known(value, secrets)
    except Exception:
        return None
    if earlier and (earlier.fingerprint, earlier.secrets) == (found.fingerprint, secrets):
        return earlier
    remembered[key] = weakref.ref(value, lambda _: remembered.pop(key, None)), found
    return found


class Moment:
    """One look at a state, in which each large value is read once, however often it is met."""

    def __init__(self, remembered: Remembered) -> None:
        self._remembered = remembered
        self._seen: dict[int, tuple[Any, _Known | None]] = {}

    def can_follow(self, value: Any) -> bool:
        """Whether it is large, and holds no object that could change in place."""
        return is_large(value) and self._known(value) is not None

    def made(self, value: Any, name: object, make: Callable[[], T]) -> T:
        """What `make` gave under that name, if the value is as it was then."""
        if (known := self._known(value)) and name in known.made:
            return known.made[name]  # type: ignore[no-any-return]
        made = make()
        if known and _look_at(self._remembered, value) is known:  # another thread may have changed it
            known.made[name] = made
        return made

    def _known(self, value: Any) -> _Known | None:
        if id(value) not in self._seen:
            self._seen[id(value)] = value, _look_at(self._remembered, value)
        known = self._seen[id(value)][1]
        return known if known and known.secrets is SECRETS.version else known and _look_at(self._remembered, value)


class _Hasher(pickle.Pickler):
    """It hashes a pickle in which each array stands for the hash of its memory."""

    def __init__(self, pinned: dict[bytes, Any]) -> None:
        import xxhash  # LangGraph needs it too

        self._earlier, self._pinned = pinned, dict[bytes, Any]()
        self._hash, self._hash_of = xxhash.xxh3_128(), xxhash.xxh3_128_digest
        super().__init__(_Writer(self._hash.update), 5, buffer_callback=lambda it: self._hash.update(it.raw()))

    def known(self, value: Any, secrets: object) -> _Known:
        self.dump((type(value), _plain(value)))
        return _Known(self._hash.digest(), secrets, self._pinned)

    def reducer_override(self, value: Any) -> Any:
        if type(value).__name__ != "ndarray":
            return NotImplemented
        array = value if value.flags.forc else value.copy()
        digest = self._hash_of((ctypes.c_char * array.nbytes).from_address(array.ctypes.data))
        if array.dtype.hasobject:
            self._pinned[digest] = self._earlier[digest] if digest in self._earlier else _fixed_copy(array)
        return tuple, ((digest, array.dtype, array.shape, array.strides, value.flags.writeable),)


@dataclass
class _Writer:
    write: Callable[[Any], object]


def _fixed_copy(array: Any) -> Any:
    copy = array.copy()
    kinds = set(map(type, copy.flat)) - _FIXED
    if array.dtype != object or any(
        it.__name__ not in _FIXED_IN_LIBRARIES or not it.__module__.startswith(("pandas", "numpy")) for it in kinds
    ):
        raise TypeError("its items can change in place")
    return copy
