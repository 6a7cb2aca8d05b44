"""Where a saved input does not fit the schemas that its agent has today."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from debugger.showing.schemas import Schema
from forkpoint.text import printable
from forkpoint.values.stored_value import same_json

_KINDS = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_WORDS = {"string": "text", "boolean": "true or false", "number": "a number", "array": "a list", "object": "an object"}
_STAND_INS = {"$env", "$script", "$type"}


def problems(description: dict[str, Any], input: Any, context: Any) -> list[str]:
    """Only the top level is checked, and no value is quoted. A key that is left out may have a default."""
    schema, settings = (Schema.of(description.get(part)) for part in ("input", "context"))
    found = [
        *_unknown("input", input, description.get("keys")),
        *_mistyped("input", input, schema),
        *_unknown("context", context, settings.properties),
        *_mistyped("context", context, settings),
    ]
    return list(map(printable, found))


def _unknown(part: str, given: Any, keys: Any) -> Iterator[str]:
    for key in given if isinstance(given, dict) and keys else ():
        if key not in keys and key not in _STAND_INS:
            yield f"The {part} has {key!r}, which the agent does not take. It takes {', '.join(keys)}."


def _mistyped(part: str, given: Any, schema: Schema) -> Iterator[str]:
    for key, value in given.items() if isinstance(given, dict) else ():
        wanted = schema.property_of(key)
        is_free = value is None or key == "messages" or (isinstance(value, dict) and value.keys() & _STAND_INS)
        if is_free:
            continue
        if wanted.types and _KINDS[type(value)] not in wanted.types:
            yield f"{part}.{key} must be {' or '.join(_WORDS.get(it, it) for it in sorted(wanted.types))}."
        elif wanted.choices and not any(same_json(value, it) for it in wanted.choices):
            yield f"{part}.{key} must be one of {', '.join(map(str, wanted.choices))}."
