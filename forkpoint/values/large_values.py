"""Spares a step from storing again a large table, array or image that has not changed.

A node may change one in place, so all of its memory is read each time. But that is one quick hash, where storing it
takes a pickle, a search for secrets and two slow hashes.
"""

from __future__ import annotations

import ctypes
import datetime
import decimal
import functools
import hashlib
import math
import pickle
import sys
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
_CONTAINERS = (tuple, frozenset, list, dict, set)

T = TypeVar("T")


def is_large(value: Any) -> bool:
    """A subclass's table or array counts only if its class can be imported, and its own attributes are plain data."""
    if (base := _library_class(type(value))) is None:
        return False
    if "Image" in base.__name__:
        return base is type(value) and math.prod(_plain(value).size) > SMALLEST
    if base is type(value):
        return bool(value.size > SMALLEST)
    try:
        return base.size.__get__(value) > SMALLEST and _adds_only(value, base, _CONTAINERS)
    except Exception:  # it is half made, or its attributes contain themselves
        return False


def stands_alone(value: Any) -> bool:
    """Whether a large value can be pickled apart. A list in a subclass's attribute may be another value's too."""
    base = _library_class(type(value))
    return base is type(value) or _adds_only(value, base, (tuple, frozenset))


def _library_class(kind: type) -> Any:
    for base in kind.__mro__:
        name = base.__name__
        library = _LIBRARIES.get(name) or (base is kind and name.endswith("ImageFile") and "PIL.")
        if library and f"{base.__module__}.".startswith(library):
            return base
    return None


def _adds_only(value: Any, base: type, containers: tuple[type, ...]) -> bool:
    """Whether all that a subclass adds to the library's value is fixed, or is in those containers."""

    def is_plain(part: Any) -> bool:
        if type(part) not in containers:
            return type(part) in _FIXED
        return all(map(is_plain, part.items() if type(part) is dict else part))

    kind = type(value)
    if getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is not kind:
        return False  # each pickle would have a class of its own
    if any(vars(it).get("__slots__") for it in kind.__mro__) or (base.__name__ == "ndarray" and value.dtype.hasobject):
        return False
    return all(is_plain(it) for name, it in getattr(value, "__dict__", {}).items() if name not in _names_in(base))


@functools.cache
def _names_in(base: type) -> frozenset[str]:
    return frozenset(() if base.__name__ == "ndarray" else vars(base(dtype=float)))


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


def fingerprint(value: Any) -> bytes:
    """Of a table or an array of any size. In this process, it is the same for as long as the value is."""
    try:
        return _Hasher({}).known(value, None).fingerprint
    except TypeError:  # its cells hold objects that can change
        return hashlib.sha256(pickle.dumps(value)).digest()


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
        self._is_subclass = _library_class(type(value)) is not type(value)
        self.dump((type(value), _plain(value)))
        return _Known(self._hash.digest(), secrets, self._pinned)

    def reducer_override(self, value: Any) -> Any:
        if type(value).__name__ != "ndarray":
            return NotImplemented
        if self._is_subclass and value.dtype == object and all(it is None or type(it) is bytes for it in value.flat):
            return NotImplemented  # by content, since a GeoDataFrame makes new bytes of its shapes for each pickle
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
