"""What type a place in the state calls for, by its annotation."""

from __future__ import annotations

import collections.abc
import dataclasses
import types
import typing
from typing import Any

import typing_extensions
from pydantic import BaseModel

_WRAPPERS = (typing.Annotated, typing_extensions.Required, typing_extensions.NotRequired, typing_extensions.ReadOnly)


def options(hint: Any) -> list[Any]:
    """The plain alternatives in an annotation, without Annotated, Optional and the like."""
    origin = typing.get_origin(hint)
    if origin in _WRAPPERS:
        return options(typing.get_args(hint)[0])
    if origin in (typing.Union, types.UnionType):
        return [option for argument in typing.get_args(hint) for option in options(argument)]
    if hasattr(hint, "__supertype__"):
        return options(hint.__supertype__)
    if hint is None:
        return [type(None)]
    return [hint if class_of(hint) or origin is typing.Literal else Any]


def class_of(option: Any) -> type | None:
    kind = typing.get_origin(option) or option
    unchecked = kind is Any or kind is object or getattr(kind, "_is_protocol", False)
    return kind if isinstance(kind, type) and not unchecked else None


def is_record(kind: Any) -> bool:
    """Whether it is a class that is made from named fields."""
    if not isinstance(kind, type):
        return False
    named_tuple = issubclass(kind, tuple) and hasattr(kind, "_fields")
    return issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind) or named_tuple


def fields(kind: Any) -> dict[str, Any]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return {name: info.annotation for name, info in kind.model_fields.items()}
    try:
        return typing.get_type_hints(kind, include_extras=True)
    except Exception:  # annotations that name what is not imported at run time
        return {name: Any for base in kind.__mro__ for name in getattr(base, "__annotations__", {})}


def admits(option: Any, value: Any) -> bool:
    """Whether a live value is of this alternative, at its top level."""
    if typing.get_origin(option) is typing.Literal:
        return any(type(choice) is type(value) and choice == value for choice in typing.get_args(option))
    if typing_extensions.is_typeddict(option):
        return isinstance(value, dict)
    kind = class_of(option)
    return kind is None or isinstance(value, kind) or (kind is float and type(value) is int)


def holds(hint: Any, value: Any) -> bool:
    return any(admits(option, value) for option in options(hint))


def of_part(hint: Any, container: Any, key: str) -> Any:
    """The annotation for `container[key]`, given the container's own."""
    if is_record(type(container)):
        return fields(type(container)).get(key, Any)
    for option in options(hint):
        if admits(option, container):
            return inside(option, key)
    return Any


def inside(option: Any, key: str) -> Any:
    if typing_extensions.is_typeddict(option) or is_record(option):
        return fields(option).get(key, Any)
    kind, arguments = class_of(option), typing.get_args(option)
    if kind is None or not arguments:
        return Any
    if issubclass(kind, collections.abc.Mapping):
        return arguments[1] if len(arguments) == 2 else Any
    if kind is tuple and arguments[-1] is not ...:
        return arguments[int(key)] if key.isdigit() and int(key) < len(arguments) else Any
    return arguments[0]


def key_of(hint: Any) -> Any:
    keyed = [typing.get_args(option) for option in options(hint) if len(typing.get_args(option)) == 2]
    return keyed[0][0] if keyed else Any


def name(hint: Any) -> str:
    def one(option: Any) -> str:
        if typing.get_origin(option) is typing.Literal:
            return " or ".join(map(repr, typing.get_args(option)))
        return "null" if option is type(None) else getattr(class_of(option), "__name__", "any value")

    return " or ".join(dict.fromkeys(map(one, options(hint))))
