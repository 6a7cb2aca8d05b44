"""Dicts and records that report which of their keys are used, and otherwise behave as before."""

from __future__ import annotations

import dataclasses
import functools
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from pydantic import BaseModel

AttributeReader = Callable[[str, Callable[[], Any]], Any]  # takes the name, and a function that gives the value


class KeyListener(Protocol):
    def read(self, key: Any) -> None: ...
    def read_keys(self) -> None: ...
    def read_all(self) -> None: ...
    def will_change(self, key: Any) -> None: ...


def _telling(event: str, name: str) -> Any:
    """The dict's method of that name, which first tells the listeners. `read` takes the method's key."""
    plain = getattr(dict, name)

    def method(self: WatchedDict, *args: Any) -> Any:
        for listener in self.listeners:
            getattr(listener, event)(*args[: event == "read"])
        return plain(self, *args)

    return method


def _changing(name: str) -> Any:
    """The dict's method of that name, which changes the original too."""
    plain, has_key = getattr(dict, name), name in ("__setitem__", "__delitem__", "pop", "setdefault")

    def method(self: WatchedDict, *args: Any, **kwargs: Any) -> Any:
        if name in ("update", "__ior__"):
            args, kwargs = (dict(*args, **kwargs),), {}
        for listener in self.listeners:
            for key in args[:1] if has_key else args[0] if args else list(dict.keys(self)):
                listener.will_change(key)
                if name in ("pop", "popitem", "setdefault"):
                    listener.read(key)
        if self.original is not None:
            getattr(self.original, name)(*args)
        return plain(self, *args)

    return method


class WatchedDict(dict[Any, Any]):
    """Stands for `original`. A copy of it is watched too, and a pickle or a deep copy is a plain dict."""

    __slots__ = ("listeners", "original")

    def __init__(self, items: Any = (), /, **named: Any) -> None:
        super().__init__(items, **named)
        self.listeners: tuple[KeyListener, ...] = ()
        self.original: dict[Any, Any] | None = None

    @classmethod
    def of(cls, original: dict[Any, Any], listener: KeyListener) -> WatchedDict:
        made = cls(dict.items(original))
        made.listeners, made.original = (*getattr(original, "listeners", ()), listener), original
        return made

    def copy(self) -> WatchedDict:
        made = WatchedDict(dict.items(self))
        made.listeners = self.listeners
        return made

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (dict(self.items()),)

    def __bool__(self) -> bool:
        return dict.__len__(self) > 0


for _event, _names in {
    "read": ("__getitem__", "__contains__", "get"),
    "read_keys": ("__iter__", "__reversed__", "__len__", "keys"),
    "read_all": ("items", "values", "__eq__", "__ne__", "__repr__", "__or__", "__ror__"),
}.items():
    for _name in _names:
        setattr(WatchedDict, _name, _telling(_event, _name))
for _name in ("__setitem__", "__delitem__", "__ior__", "clear", "pop", "popitem", "setdefault", "update"):
    setattr(WatchedDict, _name, _changing(_name))
WatchedDict.__name__ = "dict"  # as error messages and logs should name it


def is_record(value: Any) -> bool:
    return isinstance(value, BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, (type, dict)))


_LOCK = threading.Lock()
_READERS: dict[int, tuple[AttributeReader, ...]] = {}
_USERS: Counter[type] = Counter()
_OWN_METHODS: dict[type, Any] = {}


@contextmanager
def attributes_of(record: Any, reader: AttributeReader) -> Iterator[None]:
    """Sends each use of the record's attributes through `reader`. It stays the same object, of the same class."""
    kind = type(record)
    with _LOCK:
        _READERS[id(record)] = (*_READERS.get(id(record), ()), reader)
        _USERS[kind] += 1
        if _USERS[kind] == 1:
            _OWN_METHODS[kind] = vars(kind).get("__getattribute__")
            type.__setattr__(kind, "__getattribute__", _through_readers(kind.__getattribute__))
    try:
        yield
    finally:
        with _LOCK:
            if left := tuple(it for it in _READERS.pop(id(record)) if it is not reader):
                _READERS[id(record)] = left
            _USERS[kind] -= 1
            if not _USERS[kind]:
                type.__delattr__(kind, "__getattribute__")
                if own := _OWN_METHODS.pop(kind):
                    type.__setattr__(kind, "__getattribute__", own)


def _through_readers(plain: Any) -> Any:
    def __getattribute__(record: Any, name: str) -> Any:
        get: Callable[[], Any] = functools.partial(plain, record, name)
        for reader in _READERS.get(id(record), ()):
            get = functools.partial(reader, name, get)
        return get()

    return __getattribute__
