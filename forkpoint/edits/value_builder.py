"""From the JSON in an edit to the object that its place calls for."""

from __future__ import annotations

import base64
import collections.abc
import copy
import dataclasses
import datetime
import decimal
import enum
import fractions
import json
import pathlib
import typing
import uuid
from collections.abc import Callable
from typing import Any

import typing_extensions
from pydantic import BaseModel, ValidationError

from forkpoint.edits import messages, part_access, type_hints
from forkpoint.edits.part_access import ABSENT, InapplicableEditError
from forkpoint.errors import nearest
from forkpoint.masking.edited_masks import Masks, UnknownMaskError
from forkpoint.values import data_summaries, shapes
from forkpoint.values.stored_value import LOST, same_json

_LEAVES = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, fractions.Fraction)
_KNOWN = {kind.__name__: kind for kind in (*_LEAVES, uuid.UUID, pathlib.PosixPath, complex, float, int, bytes)}
_JSON = (str, int, float, bool, list, dict, type(None))
_SEQUENCES = (collections.abc.Sequence, collections.abc.Set, collections.abc.Iterable)


class ValueBuilder:
    """Builds a live value from JSON.

    Whatever looks as it did before is kept as the very object, so it keeps its type.
    """

    def __init__(self, root: Any, look: Callable[[Any], Any], names_a_class: bool = True) -> None:
        self._look, self._masks = look, Masks(root, look)
        self._objects: dict[str, list[Any]] = collections.defaultdict(list)
        if names_a_class:  # finding them takes long
            self._gather(root, set(), 0)

    def note_secrets(self) -> None:
        """Call it before the root changes, since a mask may stand for a secret that an earlier edit has removed."""
        self._masks.note_root()

    def unmasked(self, data: Any, old: Any = ABSENT) -> Any:
        try:
            return self._masks.unmasked(data, None if old is ABSENT else old)
        except UnknownMaskError as error:
            raise InapplicableEditError(str(error)) from error

    def _gather(self, value: Any, seen: set[int], depth: int) -> None:
        if shapes.is_scalar(value) or id(value) in seen or depth > 12 or part_access.is_lost(value):
            return
        seen.add(id(value))
        shape = shapes.shape(value)
        if shape.kind == "object":
            self._objects[shape.type].append(value)
        if shape.kind in ("list", "dict") or shape.role == "fields":
            for part in shape.parts if shape.kind == "list" else shape.parts.values():
                self._gather(part, seen, depth + 1)

    def build(self, data: Any, hint: Any, old: Any = ABSENT, peer: Any = ABSENT) -> Any:
        """`old` is the value being replaced, and `peer` a neighbour in the same list."""
        if old is not ABSENT and same_json(self._look(old), data):
            return old
        data = self.unmasked(data, old) if isinstance(data, str) else data
        like = peer if old is ABSENT else old
        if like is not ABSENT and like is not None and not type_hints.holds(hint, like):
            hint = Any  # the state does not follow this annotation, so an edit need not
        if isinstance(data, dict) and isinstance(data.get("$type"), str) and not _has_type_key(old):
            return self._named(data, hint, old)
        options = type_hints.options(hint)
        if Any in options:
            return self._like(data, like, old)
        if data is None:
            return None  # only Pydantic enforces an annotation against None, and it checks for itself
        return self._one_of(data, sorted(options, key=lambda option: not type_hints.admits(option, like)), old, hint)

    def _one_of(self, data: Any, options: list[Any], old: Any, hint: Any) -> Any:
        if any(option in (str, int, bool) and type(data) is option for option in options) and type(old) in _JSON:
            return data
        misfits: list[InapplicableEditError] = []
        for option in options:
            try:
                if (built := self._as(option, data, old)) is not ABSENT:
                    return built
            except InapplicableEditError as misfit:
                misfits.append(misfit)
        raise (
            misfits[0]
            if misfits
            else InapplicableEditError(f"this place holds {type_hints.name(hint)}, not {_brief(data)}.")
        )

    def _like(self, data: Any, like: Any, old: Any) -> Any:
        """With no annotation, follow the value that was there, where the JSON has its form."""
        follows = like is not ABSENT and (type(like) not in _JSON or type(like) is float)
        if follows and (built := self._as(type(like), data, old)) is not ABSENT:
            return built
        if isinstance(data, list):
            return self._as(list, data, old)
        return self._as(dict, data, old) if isinstance(data, dict) else data

    def _named(self, data: dict[str, Any], hint: Any, old: Any) -> Any:
        name, fields = data["$type"], {key: item for key, item in data.items() if key != "$type"}
        for known in self._objects.get(name, []):
            if same_json(self._look(known), data):
                return copied(known)
        if LOST in fields:
            raise InapplicableEditError(f"this {name} was not saved, so it cannot be made again.")
        classes = {**_KNOWN, **messages.CLASSES, **{key: type(found[0]) for key, found in self._objects.items()}}
        classes.update(
            (kind.__name__, kind) for option in type_hints.options(hint) if (kind := type_hints.class_of(option))
        )
        if name not in classes:
            raise InapplicableEditError(f"no class {name!r} belongs here. {nearest(name, classes)}")
        if type(old).__name__ == name and shapes.shape(old).role != "summary":
            return self._updated(old, fields)
        if messages.is_message_class(classes[name]):
            return messages.build(self.unmasked(fields, old), old, classes[name])
        built = self._as(classes[name], fields, old)
        if built is ABSENT:
            raise InapplicableEditError(
                f"{name} values cannot be made from JSON. Put a plain value here, or edit the code."
            )
        return built

    def _as(self, option: Any, data: Any, old: Any) -> Any:
        """The data as that type; ABSENT if it has another form altogether."""
        if typing.get_origin(option) is typing.Literal:
            return data if type_hints.admits(option, data) else ABSENT
        kind = type_hints.class_of(option)
        if kind is None:
            return ABSENT
        if messages.is_message_class(kind) and isinstance(data, (dict, str, list)):
            return messages.build(self.unmasked(data, old), old)
        if type_hints.is_record(kind):
            if issubclass(kind, tuple) and isinstance(data, list):
                data = dict(zip(kind._fields, data, strict=False))  # type: ignore[attr-defined]
            return self._record(kind, data, old) if isinstance(data, dict) else ABSENT
        if issubclass(kind, collections.abc.Mapping):
            return self._mapping(option, kind, data, old) if isinstance(data, dict) else ABSENT
        if issubclass(kind, (*shapes.SEQUENCES, *shapes.SETS)) or kind in _SEQUENCES:
            return self._sequence(option, kind, data, old) if isinstance(data, list) else ABSENT
        if type(old) is kind and isinstance(data, dict) and shapes.shape(old).role == "attributes":
            return self._updated(old, data)
        return _leaf(kind, self.unmasked(data, old), old)

    def _mapping(self, option: Any, kind: type, data: dict[str, Any], old: Any) -> Any:
        before = old if isinstance(old, dict) else {}
        shown = shapes.shown_keys(before)
        built = copy.copy(before) if isinstance(old, dict) else _empty(option, kind)
        built.clear()
        for text, item in data.items():
            key = (
                shown[text]
                if text in shown
                else part_access.new_key(self.unmasked(text), before, type_hints.key_of(option))
            )
            built[key] = self._part(text, item, type_hints.inside(option, text), before.get(key, ABSENT))
        return built

    def _sequence(self, option: Any, kind: type, data: list[Any], old: Any) -> Any:
        had = isinstance(old, (*shapes.SEQUENCES, *shapes.SETS))
        before = shapes.shape(old).parts if had and not type_hints.is_record(type(old)) else []
        unused: dict[str, list[int]] = collections.defaultdict(list)
        for index, item in enumerate(before):
            unused[_key(self._look(item))].append(index)
        matches = [found.pop(0) if (found := unused[_key(item)]) else None for item in data]
        kept, items = set(matches), []
        for index, (item, match) in enumerate(zip(data, matches, strict=True)):
            hint = type_hints.inside(option, str(index))
            if match is not None:
                items.append(before[match])
            elif index < len(before) and index not in kept:
                items.append(self._part(str(index), item, hint, before[index]))
            else:
                items.append(self._part(str(index), item, hint, ABSENT, before[-1] if before else ABSENT))
        if had and isinstance(old, kind) and not type_hints.is_record(type(old)):
            return part_access.refilled(old, items)
        return part_access.refilled([] if kind in _SEQUENCES else kind(), items)

    def _record(self, kind: Any, data: dict[str, Any], old: Any) -> Any:
        declared, before = type_hints.fields(kind), (shapes.fields_of(old) if type(old) is kind else None) or {}
        open_ended = issubclass(kind, BaseModel) and kind.model_config.get("extra") == "allow"
        for key in data:
            if key not in declared and not open_ended:
                raise InapplicableEditError(f"{kind.__name__} has no field {key!r}. {nearest(key, declared)}")
        given = {
            key: self._part(key, item, declared.get(key, Any), before.get(key, ABSENT)) for key, item in data.items()
        }
        late = [f.name for f in dataclasses.fields(kind) if not f.init] if dataclasses.is_dataclass(kind) else []
        try:
            if issubclass(kind, BaseModel):
                return kind.model_validate(given, by_name=True)
            built = kind(**{key: item for key, item in given.items() if key not in late})
        except ValidationError as error:
            raise part_access.misfit_from(error) from error
        except Exception as error:
            raise InapplicableEditError(f"{kind.__name__} refuses it: {error}") from error
        for key in given.keys() & late:
            object.__setattr__(built, key, given[key])
        return built

    def _updated(self, old: Any, fields: dict[str, Any]) -> Any:
        built, before = copy.copy(old), shapes.shape(old).parts
        for key in before.keys() - fields.keys():
            built = part_access.without(built, key)
        for key, item in fields.items():
            new = self._part(key, item, type_hints.of_part(Any, old, key), before.get(key, ABSENT))
            if new is not before.get(key, ABSENT):
                built = part_access.with_part(built, key, new)
        return built

    def _part(self, key: str, data: Any, hint: Any, old: Any, peer: Any = ABSENT) -> Any:
        try:
            return self.build(data, hint, old, peer)
        except InapplicableEditError as misfit:
            misfit.inside.insert(0, key)
            raise


def _leaf(kind: type, data: Any, old: Any) -> Any:
    if isinstance(data, dict) and len(data) == 1 and {"value", "base64"} & data.keys():
        ((form, data),) = data.items()
    else:
        form = ""
    number = type(data) in (int, float)
    try:
        if issubclass(kind, enum.Enum):
            return _member(kind, data)
        if kind in (bytes, bytearray) and isinstance(data, str):
            return kind(base64.b64decode(data, validate=True) if form == "base64" else data.encode())
        if issubclass(kind, shapes.TIMES) and isinstance(data, str):
            return kind.fromisoformat(data.replace("Z", "+00:00"))
        if kind is datetime.timedelta and number:
            return datetime.timedelta(seconds=data)
        if issubclass(kind, shapes.WORDS) and (number or isinstance(data, str)):
            return kind(str(data))
        if kind in (int, float) and form and isinstance(data, str):
            return int(data, 0) if kind is int else float(data)
        if number and (kind in (int, float) or (type(old) is kind and data_summaries.is_number(old))):
            return converted if (converted := kind(data)) == data and kind is not int else data
        if kind is type(data) or (issubclass(kind, str) and isinstance(data, str)):
            return kind(data)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise InapplicableEditError(f"{_brief(data)} is not a valid {kind.__name__}.") from error
    return ABSENT


def _member(kind: type[enum.Enum], data: Any) -> enum.Enum:
    for member in kind:
        if member.value == data or member.name == data:
            return member
    choices = ", ".join(repr(member.value) for member in kind)
    raise InapplicableEditError(f"{_brief(data)} is not a {kind.__name__}. Choose from {choices}.")


def _empty(option: Any, kind: type) -> Any:
    return kind() if issubclass(kind, dict) and not typing_extensions.is_typeddict(option) else {}


def copied(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except Exception:  # a module, say, which is shared anyway
        return value


def _has_type_key(old: Any) -> bool:
    return isinstance(old, dict) and "$type" in old


def _key(data: Any) -> str:
    return json.dumps(data, sort_keys=True)


def _brief(data: Any) -> str:
    text = json.dumps(data)
    return text if len(text) <= 60 else text[:59] + "…"
