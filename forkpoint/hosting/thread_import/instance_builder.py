"""Builds instances of classes that are already loaded, with none of their code: no `__init__`, no validator."""

from __future__ import annotations

import copy
import dataclasses
import enum
import sys
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, RootModel

from forkpoint.edits import type_hints
from forkpoint.hosting.thread_import.unrestored import unrestored

_EMPTY = (list, dict, set, tuple)  # the default factories that can be called


class UnbuildableError(Exception):
    pass


class InstanceBuilder:
    def __init__(self, schemas: Iterable[Any]) -> None:
        self._declared: set[type] = set()
        for schema in schemas:
            self._declare(schema)

    def find(self, module: str, name: str) -> type:
        """It imports nothing. A class of the state schema is found even if its module had another name."""
        loaded = getattr(sys.modules.get(module), "__dict__", {}).get(name)
        found = [loaded] if isinstance(loaded, type) else [it for it in self._declared if it.__name__ == name]
        if len(found) != 1:
            raise UnbuildableError(f"the agent has loaded no class {module}.{name}")
        return found[0]

    def _declare(self, hint: Any) -> None:
        inner = list(typing.get_args(hint))
        if isinstance(hint, type) and not inner and hint not in self._declared:
            self._declared.add(hint)
            inner = list(type_hints.fields(hint).values())
        for part in inner:
            self._declare(part)


def instance(kind: Any, data: Any) -> Any:
    if issubclass(kind, enum.Enum):
        for member in kind.__members__.values():
            if member.value == (tuple(data) if isinstance(member.value, tuple) else data):
                return member
        raise UnbuildableError("it has no such member now")
    if hasattr(kind, "__del__"):
        raise UnbuildableError("dropping one would run its code")
    if issubclass(kind, BaseModel):
        return _model(kind, {"root": data} if issubclass(kind, RootModel) else data)
    if dataclasses.is_dataclass(kind):
        return _dataclass(kind, data)
    if issubclass(kind, tuple) and list(getattr(kind, "_fields", [None])) == list(data):
        return tuple.__new__(kind, data.values())
    raise UnbuildableError("building one would run its code")


def _model(kind: Any, data: dict[str, Any]) -> Any:
    if kind.__pydantic_decorators__.field_serializers or kind.__pydantic_decorators__.model_serializers:
        raise UnbuildableError("it was stored through a serializer of its own")
    fields = {
        name: _typed(data[name], info.annotation) if name in data else _default(name, info, info.is_required())
        for name, info in kind.model_fields.items()
    }
    rest = {name: value for name, value in data.items() if name not in (*fields, *kind.model_computed_fields)}
    takes_more = kind.model_config.get("extra") == "allow"
    private = {name: _default(name, info, False) for name, info in kind.__private_attributes__.items()}
    state = {
        "__dict__": fields if takes_more else {**fields, **rest},
        "__pydantic_fields_set__": set(data) & set(fields),
        "__pydantic_extra__": rest if takes_more else None,
        "__pydantic_private__": private or None,
    }
    BaseModel.__setstate__(built := object.__new__(kind), state)
    return built


def _dataclass(kind: Any, data: dict[str, Any]) -> Any:
    built = object.__new__(kind)
    fields = {field.name: field for field in dataclasses.fields(kind)}
    for name in data.keys() - fields.keys():
        raise UnbuildableError(f"it has no field {name!r} now")
    for name, field in fields.items():
        is_required = field.default is field.default_factory is dataclasses.MISSING
        object.__setattr__(built, name, data[name] if name in data else _default(name, field, is_required))
    return built


def _default(name: str, field: Any, is_required: bool) -> Any:
    if field.default_factory in _EMPTY:
        return field.default_factory()
    if is_required or callable(field.default_factory):
        raise UnbuildableError(f"its field {name!r} was not stored")
    return copy.deepcopy(field.default)


def _typed(value: Any, hint: Any) -> Any:
    """A model is stored with the models inside it as plain dicts. Only its declared types tell what they were."""
    options = [(type_hints.class_of(option), typing.get_args(option)) for option in type_hints.options(hint)]
    if not isinstance(value, (dict, list)) or any(kind is None for kind, _ in options):
        return value
    for kind, inner in options:
        if isinstance(value, dict) and kind and issubclass(kind, Mapping):
            known = type_hints.fields(kind)
            return {key: _typed(item, inner[-1] if inner else known.get(key, Any)) for key, item in value.items()}
        if isinstance(value, list) and kind is tuple:
            each = inner if len(inner) == len(value) and ... not in inner else [next(iter(inner), Any)] * len(value)
            return tuple(map(_typed, value, each))
        if isinstance(value, list) and kind and issubclass(list, kind):
            return [_typed(item, inner[0] if inner else Any) for item in value]
    records = [kind for kind, _ in options if kind and (issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind))]
    return _record(value, records) if records else value


def _record(value: Any, kinds: list[Any]) -> Any:
    fitting = kinds if len(kinds) == 1 else [kind for kind in kinds if _fits(value, kind)]
    try:
        if len(fitting) != 1:
            raise UnbuildableError("the data does not tell which class it had")
        if dataclasses.is_dataclass(fitting[0]):
            declared = type_hints.fields(fitting[0])
            value = {name: _typed(item, declared.get(name, Any)) for name, item in value.items()}
        return instance(fitting[0], value)
    except UnbuildableError as error:
        return unrestored(" | ".join(kind.__name__ for kind in fitting or kinds), value, str(error))


def _fits(value: Any, kind: type) -> bool:
    declared = type_hints.fields(kind)
    tags = {name: typing.get_args(it) for name, it in declared.items() if typing.get_origin(it) is typing.Literal}
    if not isinstance(value, dict) or any(value.get(name) not in allowed for name, allowed in tags.items()):
        return False
    return bool(tags) or value.keys() == declared.keys()
