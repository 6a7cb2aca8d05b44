"""Getting, setting and removing one part of a live value, by the key that the inspector shows.

A mutable value is changed in place, so that its aliases see the edit. Each function returns the
container, which is a new one only if the old one was immutable.
"""

from __future__ import annotations

import ast
import collections
import copy
import dataclasses
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from forkpoint import pointers
from forkpoint.errors import nearest
from forkpoint.values import data_summaries, shapes
from forkpoint.values.lost import Lost

ABSENT: Any = object()


class InapplicableEditError(Exception):
    """Why an edit does not apply. `inside` leads from the edit's path to the culprit."""

    def __init__(self, reason: str, inside: list[str] | None = None) -> None:
        super().__init__(reason)
        self.inside = inside or []


def misfit_from(error: ValidationError, under: tuple[Any, ...] = ()) -> InapplicableEditError:
    first = next(item for item in error.errors() if item["loc"][: len(under)] == under)
    place = ".".join(map(str, first["loc"]))
    return InapplicableEditError(f"{error.title} refuses it{f' ({place})' if place else ''}: {first['msg']}.")


def is_lost(value: Any) -> bool:
    return type(value) is Lost


def shape_of(container: Any) -> shapes.Shape:
    if is_lost(container):
        raise InapplicableEditError(f"this {container.lost_type} was not saved, so it has no parts.")
    shape = shapes.shape(container)
    if shape.kind == "scalar":
        raise InapplicableEditError(f"it leads into {shapes.safe_repr(container)[:40]}, which has no parts.")
    return shape


def part(container: Any, key: str) -> Any:
    shape = shape_of(container)
    if shape.kind == "list":
        return shape.parts[position(key, len(shape.parts), len(shape.parts) - 1)]
    if key not in shape.parts:
        raise InapplicableEditError(f"there is no {key!r} there. {nearest(key, shape.parts)}")
    return shape.parts[key]


def position(key: str, length: int, last: int) -> int:
    index = length if key == "-" else pointers.index(key)
    if index is None:
        raise InapplicableEditError(f"{key!r} is not a position in a list.")
    if index > last:
        raise InapplicableEditError(
            f"the list has {length} item{'' if length == 1 else 's'}, so there is no position {key}."
        )
    return index


def with_part(container: Any, key: str, value: Any, key_hint: Any = Any) -> Any:
    shape = shape_of(container)
    if shape.kind == "list":
        shape.parts[int(key)] = value
        return _filled(container, shape.parts)
    if isinstance(container, dict):
        shown = shapes.shown_keys(container)
        container[shown[key] if key in shown else new_key(key, container, key_hint)] = value
        return container
    if shape.kind == "dict" or shape.role == "summary":
        raise InapplicableEditError(f"this {type(container).__name__} cannot be edited in parts. Replace it whole.")
    if shape.role == "fields" and key not in shape.parts and not _takes_extras(container):
        raise InapplicableEditError(f"{shape.type} has no field {key!r}. {nearest(key, shape.parts)}")
    if isinstance(container, tuple):
        return container._replace(**{key: value})  # type: ignore[attr-defined]
    if isinstance(container, BaseModel):
        _set_field(container, key, value)
    else:
        object.__setattr__(container, key, value)
    return container


def inserted(container: Any, index: int, value: Any) -> Any:
    items = shape_of(container).parts
    return _filled(container, [*items[:index], value, *items[index:]])


def without(container: Any, key: str) -> Any:
    shape = shape_of(container)
    part(container, key)
    if shape.kind == "list":
        del shape.parts[int(key)]
        return _filled(container, shape.parts)
    if isinstance(container, dict):
        del container[shapes.shown_keys(container)[key]]
    elif isinstance(container, BaseModel) and key in (container.__pydantic_extra__ or {}):
        delattr(container, key)
    elif shape.role == "attributes":
        object.__delattr__(container, key)
    else:
        raise InapplicableEditError(
            f"this {type(container).__name__} must keep its {key!r}. Replace its value instead."
        )
    return container


def refilled(like: Any, items: list[Any]) -> Any:
    """A new container of the same sort, with these items."""
    return _filled(copy.copy(like), items)


def new_key(text: str, mapping: dict[Any, Any], hint: Any) -> Any:
    """JSON spells every key as a string; a new one takes the type of those already there."""
    kinds = {type(key) for key in mapping} or {hint if isinstance(hint, type) and hint is not Any else str}
    if str in kinds:
        return text
    try:
        key = ast.literal_eval(text)
    except (SyntaxError, ValueError):
        key = text
    try:
        return key if type(key) in kinds else TypeAdapter(next(iter(kinds))).validate_python(key)
    except Exception as error:
        raise InapplicableEditError(
            f"the keys here are of type {next(iter(kinds)).__name__}, and {text!r} is not."
        ) from error


def set_cell(table: Any, keys: list[str], value: Any, unmasked: Callable[[Any], Any]) -> bool:
    """Sets one cell of a DataFrame, Series or array, if that is where the keys lead."""
    places = [pointers.index(key) for key in keys[1:]]
    shown = "rows" if data_summaries.is_frame(table) else "values"
    is_table = (
        data_summaries.is_frame(table)
        or data_summaries.is_a(table, "pandas", "Series")
        or data_summaries.is_a(table, "numpy", "ndarray")
    )
    if not is_table or keys[0] != shown or None in places or len(places) != table.ndim:
        return False
    cells = getattr(table, "iat", table)
    at = tuple(places) if len(places) > 1 else places[0]
    value = unmasked(value)
    try:
        cells[at] = value
    except (IndexError, TypeError, ValueError) as error:
        raise InapplicableEditError(f"the {type(table).__name__} refuses it: {error}") from error
    if value is not None and not isinstance(value, str) and cells[at] != value:
        raise InapplicableEditError(f"the {type(table).__name__} would hold it as {cells[at]}.")
    return True


def _filled(container: Any, items: list[Any]) -> Any:
    try:
        if isinstance(container, (tuple, frozenset)):
            return type(container)(items)
        if isinstance(container, collections.deque) and len(items) > (container.maxlen or len(items)):
            raise InapplicableEditError(f"this deque holds at most {container.maxlen} items.")
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(items)
    except TypeError as error:
        raise InapplicableEditError(f"this {type(container).__name__} cannot hold it: {error}") from error
    return container


def _takes_extras(record: Any) -> bool:
    if isinstance(record, BaseModel):
        return record.__pydantic_extra__ is not None
    return False if dataclasses.is_dataclass(record) else not isinstance(record, tuple)


def _set_field(model: BaseModel, key: str, value: Any) -> None:
    info = type(model).model_fields.get(key)
    if info is None:
        setattr(model, key, value)
        return
    if value is not model.__dict__.get(key):
        try:
            type(model).__pydantic_validator__.validate_assignment(model.model_copy(), key, value)
        except ValidationError as error:
            if not error.errors()[0]["type"].startswith("frozen"):
                raise misfit_from(error) from error
    model.__dict__[key] = value
    model.__pydantic_fields_set__.add(key)
