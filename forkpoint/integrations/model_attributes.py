"""A model's attributes as plain data, with its settings told apart from its state.

A model of the user's may count its calls or keep its prompts, and a fork's copy has made none of its parent's calls.
So an attribute that is seen to change during a call is given, from then on, the value that it had before.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from pydantic import BaseModel, TypeAdapter

from forkpoint.values import shapes

DEEPEST = 40
MOST_REMEMBERED = 200  # a server may make a model for each request
_SIMPLE = frozenset((type(None), bool, str))  # as most attributes are

# By the id of the model and a name, or of a container that copies of the model share. Each keeps that id in use.
_STATE: dict[tuple[int, str], tuple[Any, Any]] = {}
_BEFORE_CALL: dict[int, dict[str, Any]] = {}  # of the models that are being called


def steady(model: Any) -> dict[str, Any]:
    """A client, a lock, a function or a key is None."""
    if (before := _BEFORE_CALL.get(id(model))) is not None:
        return before
    found = {}
    for name, value in _attributes(model).items():
        if name[:1] == "_":
            continue
        state = _STATE and (_STATE.get((id(model), name)) or _STATE.get((id(value), "")))
        found[name] = state[1] if state else value if type(value) in _SIMPLE else as_data(value)
    return found


@contextmanager
def calling(model: Any) -> Iterator[None]:
    """Marks a live call, to see what it changes."""
    if is_providers(type(model)) or id(model) in _BEFORE_CALL:
        yield
        return
    values, before = _attributes(model), steady(model)
    _BEFORE_CALL[id(model)] = before
    try:
        yield
    finally:
        for name, value in _attributes(model).items():
            if (type(value) in _SIMPLE and value is before.get(name)) or name[:1] == "_":
                continue
            if (id(model), name) not in _STATE and as_data(value) != before.get(name):
                is_in_place = value is values.get(name) and not shapes.is_scalar(value)
                holder, part = (value, "") if is_in_place else (model, name)
                _STATE.setdefault((id(holder), part), (holder, before.get(name)))
        _BEFORE_CALL.pop(id(model), None)
        for oldest in list(_STATE)[:-MOST_REMEMBERED] if len(_STATE) > MOST_REMEMBERED else ():
            _STATE.pop(oldest, None)


def is_providers(kind: type) -> bool:
    """Whether the class is a library's client for a provider. langchain-core itself has only fakes."""
    package = kind.__module__.partition(".")[0]
    return package == "smolagents" or (package.startswith("langchain_") and package != "langchain_core")


def as_data(value: Any, keeps_objects: bool = False, around: tuple[int, ...] = ()) -> Any:
    """A copy of the value as plain data. Any other object becomes None, unless it is to be kept."""

    def inner(item: Any) -> Any:
        return item if type(item) in _SIMPLE else as_data(item, keeps_objects, (*around, id(value)))

    if shapes.is_scalar(value):
        return value
    if id(value) in around or len(around) > DEEPEST or hasattr(type(value), "get_secret_value"):
        return None
    if isinstance(value, enum.Enum):
        return inner(value.value)
    if isinstance(value, (str, float, PurePath)):
        return str(value)
    if isinstance(value, Mapping):
        return {shown: inner(value[key]) for shown, key in shapes.shown_keys(value).items()}
    if isinstance(value, (list, tuple)):
        return [inner(item) for item in list(value)]
    if isinstance(value, (set, frozenset)):
        return sorted(map(inner, value), key=repr)
    if isinstance(value, type):
        return _schema(value)
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        notes = ("metadata", "profile") if hasattr(value, "invoke") else ()  # of a model inside a model
        fields = shapes.fields_of(value) or {}
        return {name: it for name, field in fields.items() if name not in notes and (it := inner(field)) is not None}
    return value if keeps_objects else None


def _attributes(model: Any) -> dict[str, Any]:
    return {**getattr(model, "__dict__", {}), **(getattr(model, "__pydantic_extra__", None) or {})}


@functools.lru_cache(maxsize=256)
def _schema(kind: type) -> Any:
    """A class given as a format is sent as its JSON Schema."""
    try:
        return TypeAdapter(kind).json_schema()
    except Exception:  # Pydantic has many errors for a class that is no schema
        return kind.__qualname__
