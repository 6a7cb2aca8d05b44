"""A value as nested fields: one for each item of a list, and one for each key of an object.

A field's name is its parent's, a dot and a number. A list sends the numbers of its items under its own name. Those
below the old list's length are its old items, so an item keeps its exact value whatever is added or removed around it.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

from django.http import QueryDict

from debugger.showing import exact_values, forms, schemas
from debugger.showing.schemas import Schema
from forkpoint.text import printable
from forkpoint.values.stored_value import LOST, same_json

ABSENT: Any = object()
LARGEST_FIELD = 200_000  # characters
MOST_KEYS, MOST_NESTED = 200, 300  # Django reads at most 1,000 fields of a form
DEEPEST = 8
_MARKS = ("$type", LOST, "$unopened")  # what an object is, which no edit changes
_LEAVES = {"string": "text", "number": "number"}
_HINTS = {
    "json": "JSON, so text needs double quotes.",
    "date": "As in 2030-03-25.",
    "date-time": "As in 2030-03-25T14:30.",
}


@dataclass(frozen=True)
class ValueField:
    name: str
    label: str
    schema: Schema
    value: Any = ABSENT  # what it held when the form was shown
    place: str = ""  # its label with those of the fields around it. Empty for the whole value
    key: str = ""
    is_required: bool = False
    # Typed in: text, code, number, choice, json. Left as it is: kept (too large), mark.
    # With children: object, list, optional (an object that may be added).
    kind: str = ""
    text: str = ""
    choices: list[tuple[str, str]] = field(default_factory=list)
    children: list[ValueField] = field(default_factory=list)

    @property
    def is_set(self) -> bool:
        return self.value is not ABSENT and self.value is not None

    @property
    def list_name(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def number(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def first_new(self) -> int:
        """The number for an item that is added."""
        return len(self.value) if isinstance(self.value, list) else 0

    @property
    def hint(self) -> str:
        default = None if self.is_set or not self.place else self.schema.get("default")
        parts = [
            self.schema.get("description"),
            _HINTS.get(str(self.schema.get("format"))) or _HINTS.get(self.kind),
            default not in (None, "", []) and self.value is ABSENT and f"If empty, {said(default)}.",
        ]
        return printable(" ".join(str(part) for part in parts if part))


def expanded(whole: ValueField, posted: QueryDict) -> ValueField:
    """The field with all that is inside it. What is too large for that gets one box of JSON."""
    if not isinstance(whole.value, dict):
        return _built(whole, posted, 0 if _size(whole.value) <= MOST_NESTED else DEEPEST)
    if len(whole.value) > MOST_KEYS:
        return as_json(whole)
    children, room = [], MOST_NESTED
    for child in _keys(whole):
        fits = (size := _size(child.value)) <= room
        room -= size if fits else 0
        children.append(_built(child, posted, 1 if fits else DEEPEST))
    return replace(whole, kind="object", children=children)


def as_json(whole: ValueField) -> ValueField:
    return _leaf(whole, "json", forms.as_text(whole.value) if whole.is_set else "")


def find(within: ValueField, name: str) -> ValueField | None:
    if within.name == name:
        return within
    return next(filter(None, (find(child, name) for child in within.children)), None)


def at_path(whole: ValueField, path: list[str | int]) -> ValueField:
    """The field that holds this part of the value."""
    if whole.kind == "optional" and whole.children:
        return at_path(whole.children[0], path)
    inner = [it for at, it in enumerate(whole.children) if path and path[0] == (at if whole.kind == "list" else it.key)]
    return at_path(inner[0], path[1:]) if inner else whole


def said(choice: Any) -> str:
    if isinstance(choice, bool):
        return "Yes" if choice else "No"
    return printable(choice) if isinstance(choice, str) and choice.strip() else exact_values.text(choice)


def _built(it: ValueField, posted: QueryDict, depth: int) -> ValueField:
    value, schema = it.value, it.schema
    if it.key in _MARKS:
        return replace(it, kind="mark")
    if schema.choices:
        return _choice(it, schema.choices)
    if depth < DEEPEST and (isinstance(value, list) or (not it.is_set and schema.types == {"array"})):
        return replace(it, kind="list", children=[_built(item, posted, depth + 1) for item in _items(it, posted)])
    if depth < DEEPEST and (isinstance(value, dict) or not it.is_set) and (keys := _keys(it)):
        if it.is_set or (it.is_required and value is ABSENT and not (schema.is_nullable and it.key)):
            return replace(it, kind="object", children=[_built(child, posted, depth + 1) for child in keys])
        added = replace(it, name=f"{it.name}.0", key="", value=ABSENT, is_required=True)
        children = [_built(added, posted, depth + 1)] if "0" in posted.getlist(it.name) else []
        return replace(it, kind="optional", children=children)
    return _scalar(it)


def _scalar(it: ValueField) -> ValueField:
    """The schema decides what kind of box it gets. If the schema leaves that open, the value does."""
    value, types = it.value, it.schema.types
    if isinstance(value, (dict, list)) or (isinstance(value, str) and printable(value) != value):
        return as_json(it)
    if len(types) != 1 and it.is_set:
        types = Schema.of(schemas.like([value])).types
    if types == {"boolean"}:
        return _choice(it, [True, False])
    if len(types) != 1 or not (kind := _LEAVES.get(next(iter(types)))):
        return as_json(it)
    text = value if isinstance(value, str) else json.dumps(value) if it.is_set else ""
    return as_json(it) if kind == "number" and re.search("[\r\n]", text) else _leaf(it, kind, text)


def _leaf(it: ValueField, kind: str, text: str) -> ValueField:
    return replace(it, kind="kept") if len(text) > LARGEST_FIELD else replace(it, kind=kind, text=text)


def _choice(it: ValueField, offered: list[Any]) -> ValueField:
    text = json.dumps(it.value) if it.is_set else ""
    choices = [(text if it.is_set and same_json(one, it.value) else json.dumps(one), said(one)) for one in offered]
    if text and text not in dict(choices):
        choices.insert(0, (text, exact_values.text(it.value)))
    return replace(it, kind="choice", text=text, choices=choices)


def _keys(it: ValueField) -> list[ValueField]:
    old = it.value if isinstance(it.value, dict) else {}
    fields = []
    for at, key in enumerate({**old, **({} if "$type" in old else it.schema.properties)}):
        label, schema = printable(key).replace("_", " "), it.schema.property_of(key)
        place = f"{it.place}, {label}" if it.place else label
        fields.append(
            ValueField(f"{it.name}.{at}", label, schema, old.get(key, ABSENT), place, key, it.schema.requires(key))
        )
    return fields


def _items(it: ValueField, posted: QueryDict) -> list[ValueField]:
    old = it.value if isinstance(it.value, list) else []
    sent = [int(number) for number in posted.getlist(it.name) if re.fullmatch("[0-9]{1,6}", number)]
    fields = []
    for at, number in enumerate(dict.fromkeys(sent) if it.name in posted else range(len(old))):
        value, schema = old[number] if number < len(old) else ABSENT, it.schema.item(number)
        if value is ABSENT and not (schema.types or schema.choices):
            schema = Schema.of(schemas.like(old))
        label, place = (f"{name}, item {at + 1}" for name in (it.label, it.place or it.label))
        fields.append(ValueField(f"{it.name}.{number}", label, schema, value, place, is_required=True))
    return fields


def _size(value: Any) -> int:
    """How many values it has inside it."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(1 + _size(part) for part in parts)
