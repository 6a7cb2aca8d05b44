"""A form from a JSON schema, and the JSON from a filled form.

A field's name is `part:kind:key`, so reading a form needs no schema.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from forkpoint.masking import hide_settings
from forkpoint.text import printable
from runs.actions.inputs import parse_json
from runs.models import Agent, Run


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    kind: str  # chat, text, number, choice or json
    value: str
    hint: str
    placeholder: str
    choices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Form:
    part: str
    fields: list[Field]
    raw: str


def as_text(data: Any) -> str:
    """JSON for a person to edit."""
    text = json.dumps(data, indent=2, ensure_ascii=False)
    return text if printable(text) == text else json.dumps(data, indent=2)


def settings_of(run: Run) -> dict[str, str]:
    """What the fork panel's boxes start with."""
    return {part: as_text(hide_settings(it)) if (it := getattr(run, part)) else "" for part in ("context", "config")}


def input_form(agent: Agent, given: Any) -> Form:
    return form("input", agent.description.get("input"), given)


def form(part: str, schema: Any, given: Any) -> Form:
    properties = resolved(schema, schema).get("properties", {})
    if given is not None and not (isinstance(given, dict) and given.keys() <= properties.keys()):
        return Form(part, [_field(part, key, it, schema, {}) for key, it in properties.items()], as_text(given))
    return Form(part, [_field(part, key, it, schema, given or {}) for key, it in properties.items()], "")


def read(posted: QueryDict, part: str) -> Any:
    """Raw JSON wins if there is any. A field left empty is left out. None if all is empty."""
    if raw := posted.get(f"{part}-json", "").strip():
        return parse_json(raw, f"The {part}")
    data = {}
    for name in posted:
        owner, _, rest = name.partition(":")
        kind, _, key = rest.partition(":")
        text = str(posted[name]).replace("\r\n", "\n")
        if owner == part and text.strip():
            data[key] = (
                text
                if kind == "text"
                else [{"role": "user", "content": text}]
                if kind == "chat"
                else parse_json(text, key)
            )
    return data or None


def _field(part: str, key: str, described: Any, root: Any, given: dict[str, Any]) -> Field:
    schema = resolved(described, root)
    kind, choices = (
        _kind(key, schema),
        [json.dumps(choice, ensure_ascii=False) for choice in schema.get("enum", [True, False])],
    )
    value = given.get(key)
    if key not in given:
        text = ""
    elif kind == "chat" and (said := _only_message(value)) is not None:
        text = said
    elif kind == "text" and isinstance(value, str) and value.strip() and printable(value) == value:
        text = value
    else:
        text = as_text(value)
        kind = (
            kind
            if (kind == "choice" and text in choices) or (kind == "number" and type(value) in (int, float))
            else "json"
        )
    default = schema.get("default")
    placeholder = "" if default is None else default if isinstance(default, str) else json.dumps(default)
    hint = "Taken from the script where it says $script." if "$script" in text else str(schema.get("description", ""))
    label = "message" if kind == "chat" else key
    return Field(
        f"{part}:{kind}:{key}", label, kind, text, hint, placeholder or ("JSON" if kind == "json" else ""), choices
    )


def _kind(key: str, schema: dict[str, Any]) -> str:
    is_list = schema.get("type", "array") == "array"
    if is_list and (key == "messages" or "Message" in json.dumps(schema.get("items"))):
        return "chat"
    if "enum" in schema or schema.get("type") == "boolean":
        return "choice"
    return {"string": "text", "integer": "number", "number": "number"}.get(str(schema.get("type")), "json")


def resolved(schema: Any, root: Any) -> dict[str, Any]:
    """Follows a reference, and looks through Optional."""
    if not isinstance(schema, dict):
        return {}
    options = [option for option in schema.get("anyOf", []) if option != {"type": "null"}]
    inner = options[0] if len(options) == 1 and isinstance(options[0], dict) else {}
    schema = {**inner, **schema}
    return {**root.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], {}), **schema}


def _only_message(value: Any) -> str | None:
    message = value[0] if isinstance(value, list) and len(value) == 1 else value
    if isinstance(message, list) and len(message) == 2 and message[0] in ("user", "human"):
        message = message[1]
    elif (
        isinstance(message, dict)
        and len(message) == 2
        and message.get("role", message.get("type")) in ("user", "human")
    ):
        message = message.get("content")
    return message if isinstance(message, str) and printable(message) == message else None
