"""Sorts values by how they can change, and reads and writes their parts without running the project's code."""

from __future__ import annotations

import collections
import dataclasses
import datetime
import enum
import functools
import gc
import io
import itertools
import numbers
import operator
import pathlib
import random
import re
import types
import uuid
from typing import Any

from pydantic import BaseModel

from forkpoint.recording import call_effects
from forkpoint.recording.variables import own_code
from forkpoint.values import large_values


class Form(enum.Enum):
    FIXED = enum.auto()
    TUPLE = enum.auto()
    LIST = enum.auto()
    SET = enum.auto()
    DICT = enum.auto()
    RECORD = enum.auto()  # an object that is nothing but its attributes
    STATEFUL = enum.auto()  # one with a small state that is not in attributes, such as `itertools.count()`
    BULK = enum.auto()  # a table or an array
    COMPONENT = enum.auto()  # of the project's subclass of a tool, a model or a middleware
    FOREIGN = enum.auto()  # anything else. It is never opened, copied or stored


_FORMS: dict[type, Form] = {}
_ITERATORS: tuple[type, ...] = (type(iter([])), type(iter(())), type(iter(range(0))))
_TIMES = (datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo)
_FIXED = (str, bytes, numbers.Number, type(None), enum.Enum, uuid.UUID, pathlib.PurePath, range, re.Pattern, *_TIMES)
_CONTAINERS = (
    (Form.FIXED, (*_FIXED, BaseException)),
    (Form.DICT, dict),
    (Form.LIST, (list, collections.deque)),
    (Form.TUPLE, tuple),
    (Form.SET, (set, frozenset)),
)
_STATEFUL = (random.Random, itertools.count, io.StringIO, *_ITERATORS)
_BULK = {("numpy", "ndarray"), ("pandas", "DataFrame"), ("pandas", "Series"), ("builtins", "bytearray")}
_PLAIN_BASES = ("abc", "typing", "collections", "collections.abc", "contextlib", "pydantic.main")
_COMPONENT_BASES = ("langchain", "deepagents", "smolagents.tools", "smolagents.models", "pydantic_settings")
_PYDANTIC_PARTS = ("__pydantic_private__", "__pydantic_extra__")


def of(value: Any) -> Form:
    return _FORMS.get(kind := type(value)) or _FORMS.setdefault(kind, of_class(kind))


def of_class(kind: type) -> Form:
    package = str(kind.__module__).partition(".")[0]
    if found := next((form for form, kinds in _CONTAINERS if issubclass(kind, kinds)), None):
        return found
    if package == "numpy" and any(it.__name__ == "generic" for it in kind.__mro__):
        return Form.FIXED
    if kind in _STATEFUL or (package, kind.__name__) == ("numpy", "Generator"):
        return Form.STATEFUL
    if (package, kind.__name__) in _BULK:
        return Form.BULK
    if not own_code.is_own_class(kind):
        is_data = kind is types.SimpleNamespace or issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind)
        acts = any(name in vars(it) for it in kind.__mro__ for name in ("invoke", "__call__"))
        return Form.RECORD if is_data and not acts and package not in ("forkpoint", "langgraph") else Form.FOREIGN
    bases = [it.__module__ for it in library_bases(kind) if it is not object and it.__module__ not in _PLAIN_BASES]
    if all(it.startswith(_COMPONENT_BASES) and not it.endswith(".caches") for it in bases):
        return Form.COMPONENT if bases else Form.RECORD
    return Form.FOREIGN


def library_bases(kind: type) -> list[type]:
    return [it for it in kind.__mro__ if not own_code.is_own_class(it)]


def copy_of(value: Any, form: Form) -> Any:
    """Its parts as a plain dict or list, or for what has no parts, something that is equal while it is unchanged."""
    if form is Form.DICT:
        return dict(value.items() if isinstance(value, collections.OrderedDict) else dict.items(value))
    if form is Form.RECORD:
        return attributes(value)
    return state_of(value) if form in (Form.STATEFUL, Form.BULK) else list(value)


def attribute_dicts(value: Any) -> list[dict[str, Any]]:
    """The dicts that hold an object's attributes."""
    names = ("__dict__", *_PYDANTIC_PARTS) if issubclass(type(value), BaseModel) else ("__dict__",)
    return [it for name in names if isinstance(it := _attribute(value, name), dict)]


def attributes(value: Any) -> dict[str, Any]:
    kind: Any = type(value)
    found = {name: it for name in _slots(kind) if (it := _attribute(value, name)) is not _attribute}
    for part in attribute_dicts(value):
        found.update(part)
    return found


def set_attribute(value: Any, name: str, new: list[Any]) -> None:
    """With an empty list it deletes the attribute."""
    kind: Any = type(value)
    if name in _slots(kind):
        object.__setattr__(value, name, *new) if new else object.__delattr__(value, name)
        return
    holder, *_ = dicts = attribute_dicts(value)
    if issubclass(kind, BaseModel) and name in kind.model_fields:
        value.__pydantic_fields_set__.add(name)
    elif issubclass(kind, BaseModel) and name in kind.__private_attributes__:
        holder = value.__pydantic_private__
    holder = next((it for it in dicts if name in it), holder)
    holder.update({name: new[0]}) if new else holder.pop(name, None)


def state_of(value: Any) -> Any:
    kind = type(value)
    if kind is random.Random:
        return value.getstate()
    if kind is itertools.count:
        return repr(value)
    if kind is io.StringIO:
        return None if value.closed else (value.getvalue(), value.tell())
    if kind in _ITERATORS:
        return operator.length_hint(value)
    return repr(value.bit_generator.state) if kind.__name__ == "Generator" else large_values.fingerprint(value)


def bytes_in(part: Any) -> int:
    if type(part) in (str, bytes, bytearray):
        return len(part)
    if of(part) is not Form.BULK:
        return 0
    return int(part.memory_usage().sum() if type(part).__name__ == "DataFrame" else part.nbytes)


def saved_state(value: Any) -> Any:
    """What `change_state` needs."""
    if of(value) is Form.BULK:
        return value
    return value.bit_generator.state if type(value).__name__ == "Generator" else state_of(value)


def change_state(value: Any, before: Any, after: Any) -> None:
    """In place. An iterator cannot be set, so it is moved on as far as from `before`, or else from where it is."""
    kind = type(value)
    before = state_of(value) if before is None and (kind is itertools.count or kind in _ITERATORS) else before
    if kind is random.Random:
        value.setstate(after)
    elif kind is itertools.count:
        (start, *step), (end, *_) = (map(float, it[len("count(") : -1].split(",")) for it in (before, after))
        _skip(value, round((end - start) / (step[0] if step else 1)))
    elif kind in _ITERATORS:
        _skip(value, before - after)
    elif kind is io.StringIO:
        value.__setstate__((after[0], "\n", after[1], None)) if after else value.close()
    elif kind.__name__ == "Generator":
        value.bit_generator.state = after
    elif kind is not type(after):
        raise TypeError(f"it is a {kind.__name__} now")
    elif type(value).__module__.startswith("pandas"):
        value.__init__(after)
    else:
        call_effects.become(value, after)


def class_dict(kind: type) -> dict[str, Any]:
    """The dict behind `vars(kind)`, only for reading."""
    return gc.get_referents(vars(kind))[0]  # type: ignore[no-any-return]


def _skip(iterator: Any, items: int) -> None:
    collections.deque(itertools.islice(iterator, items), 0)


@functools.cache
def _slots(kind: type) -> list[str]:
    members = (pair for base in kind.__mro__ for pair in vars(base).items())
    return [name for name, it in members if type(it) is types.MemberDescriptorType and not name.startswith("__")]


def _attribute(value: Any, name: str) -> Any:
    """This very function stands for one that is not there."""
    try:
        return object.__getattribute__(value, name)
    except AttributeError:
        return _attribute
