"""The typed forms for an edit and for an answer, and the JSON from a filled one.

A field that comes back as it was shown keeps its exact value, whatever a text box does to line ends.
"""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from debugger.showing import forms
from runs.actions.inputs import parse_json
from runs.engine.errors import InvalidError
from runs.engine.text import printable
from runs.models import Approval
from runs.queries import values

LARGEST_FIELD = 200_000
_ABSENT: Any = object()
_HINTS = {
    "lines": "One on each line.",
    "numbers": "Numbers, with commas between them.",
    "json": "JSON.",
    "date": "As in 2030-03-25.",
    "date-time": "As in 2030-03-25T14:30.",
}


@dataclass(frozen=True)
class Field:
    name: str
    key: str | None  # None if the field is the whole value
    label: str
    kind: str  # text, code, number, choice, lines, numbers or json
    text: str
    hint: str
    value: Any
    choices: list[tuple[str, str]] = field(default_factory=list)


def edit_fields(approval: Approval) -> list[Field]:
    old = values.read(approval.value).json()
    if not isinstance(old, dict):
        return [_field(0, None, approval.kind.capitalize(), {}, old, approval.is_code)]
    return _by_key(approval.schema, old)


def response_fields(approval: Approval) -> list[Field]:
    schema = forms.resolved(approval.schema, approval.schema) if approval.kind == "question" else {}
    if schema.get("properties"):
        return _by_key(approval.schema, {})
    schema = schema or {"type": "object" if approval.kind == "node" else "string"}
    return [_field(0, None, "Your answer" if approval.kind == "question" else "The result to use", schema, _ABSENT)]


def read(fields: list[Field], posted: QueryDict) -> Any:
    if raw := posted.get("json", "").strip():
        return parse_json(raw, "The JSON")
    found = {item.key: value for item in fields if (value := _read(item, posted)) is not _ABSENT}
    if any(item.key is None for item in fields) and None not in found:
        raise InvalidError(f"{fields[0].label} is empty.")
    return found.get(None, found)


def _by_key(schema: Any, old: dict[str, Any]) -> list[Field]:
    properties = forms.resolved(schema, schema).get("properties") or {}
    return [
        _field(at, key, key.replace("_", " "), forms.resolved(properties.get(key), schema), old.get(key, _ABSENT))
        for at, key in enumerate({**old, **properties})
    ]


def _field(at: int, key: str | None, label: str, schema: dict[str, Any], value: Any, is_code: bool = False) -> Field:
    kind, is_set = _kind(schema, value), value is not _ABSENT and value is not None
    choices = [(json.dumps(it), _said(it)) for it in schema.get("enum", [True, False])] if kind == "choice" else []
    if not is_set:
        text = ""
    elif kind == "choice":
        text = json.dumps(value)
    elif kind == "numbers":
        text = json.dumps(value)[1:-1]
    else:
        text = value if kind == "text" else "\n".join(value) if kind == "lines" else forms.as_text(value)
    default = f"If empty, {_said(schema['default'])}." if not is_set and schema.get("default") not in (None, "") else ""
    hint = " ".join([str(schema.get("description", "")), _HINTS.get(str(schema.get("format", kind)), ""), default])
    if len(text) > LARGEST_FIELD or key == "$type":
        kind, text = "kept", ""
    kind = "code" if is_code and kind == "text" else kind
    return Field(f"field-{at}", key, printable(label), kind, text, hint.strip(), value, choices)


def _kind(schema: dict[str, Any], value: Any) -> str:
    is_unset, named, items = value is _ABSENT or value is None, schema.get("type"), schema.get("items")
    if isinstance(named, list):
        named = next((name for name in named if name != "null"), None)
    if isinstance(schema.get("enum"), list) and (is_unset or value in schema["enum"]):
        return "choice"
    if isinstance(value, bool) or (is_unset and named == "boolean"):
        return "choice"
    if isinstance(value, (int, float)) or (is_unset and named in ("integer", "number")):
        return "number"
    if (isinstance(value, str) and printable(value) == value) or (is_unset and named == "string"):
        return "text"
    is_words = isinstance(items, dict) and items.get("type") == "string"
    if (is_unset and is_words) or (isinstance(value, list) and (value or is_words) and all(map(_is_line, value))):
        return "lines"
    return "numbers" if isinstance(value, list) and value and all(type(it) in (int, float) for it in value) else "json"


def _is_line(item: Any) -> bool:
    return isinstance(item, str) and item.isprintable() and item.strip() == item != ""


def _said(choice: Any) -> str:
    return ("Yes" if choice else "No") if isinstance(choice, bool) else printable(str(choice))


def _read(item: Field, posted: QueryDict) -> Any:
    text = _lines(posted.get(item.name, item.text))
    if text == _lines(item.text):
        return item.value
    if item.kind in ("text", "code"):
        return text
    if item.kind == "lines":
        return [line.strip() for line in text.split("\n") if line.strip()]
    if item.kind == "numbers":
        return [_number(part, item.label) for part in text.strip("[] \n").replace("\n", ",").split(",") if part.strip()]
    if not text.strip():
        return _ABSENT
    return _number(text, item.label) if item.kind == "number" else parse_json(text, item.label)


def _number(text: str, label: str) -> Any:
    with contextlib.suppress(InvalidError):
        if type(value := parse_json(text, label)) in (int, float):
            return value
    raise InvalidError(f"{label} must be a number, such as 40 or 12.5.")


def _lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
