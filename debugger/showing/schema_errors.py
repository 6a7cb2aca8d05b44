"""Why a value does not fit a JSON schema, in words for someone who is not a programmer."""

from __future__ import annotations

import json
from typing import Any

from jsonschema.exceptions import best_match

from forkpoint.text import plural

_TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "yes or no (true or false)",
    "array": "a list",
    "object": "an object of named values",
    "null": "empty (null)",
}
_FORMATS = {
    "date": "a date, as in 2030-03-25",
    "date-time": "a date and a time, as in 2030-03-25T14:30",
    "time": "a time, as in 14:30",
    "email": "an email address",
    "uuid": "a UUID",
}
_BOUNDS = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "more than",
    "exclusiveMaximum": "less than",
}
_SIZES = {"Length": "character", "Items": "item", "Properties": "value"}


def explained(error: Any, whole: str) -> tuple[list[str | int], str]:
    """For jsonschema's error, the path of the value at fault and a sentence. `whole` names the whole value."""
    while deeper := [it for it in error.context if it.validator != "type" or it.path]:
        if len({it.relative_schema_path[0] for it in deeper}) > 1:  # it has the type of several options
            break
        error = best_match(deeper)
    path, reason = list(error.absolute_path), _reason(error)
    if error.validator == "required":
        path.append(next(name for name in error.validator_value if name not in error.instance))
    parts = [f"item {it + 1}" if isinstance(it, int) else it.replace("_", " ") for it in path]
    return path, f"{', '.join(parts) or whole} {reason}."


def _reason(error: Any) -> str:
    rule, limit = str(error.validator), error.validator_value
    if rule == "type":
        return f"must be {_either(limit)}"
    if error.context and all(it.validator == "type" and not it.path for it in error.context):
        return f"must be {' or '.join(_either(it.validator_value) for it in error.context)}"
    if rule in _BOUNDS:
        return f"must be {_BOUNDS[rule]} {limit}"
    if rule[3:] in _SIZES:
        return f"must have at {'least' if rule.startswith('min') else 'most'} {plural(limit, _SIZES[rule[3:]])}"
    match rule:
        case "required":
            return "is required"
        case "enum":
            return f"must be one of {', '.join(map(_written, limit))}"
        case "const":
            return f"must be {_written(limit)}"
        case "format":
            return f"must be {_FORMATS.get(limit, limit)}"
        case "pattern":
            return f"must match the pattern {limit}"
        case "multipleOf":
            return f"must be a multiple of {limit}"
        case "uniqueItems":
            return "must not have the same item twice"
        case "additionalProperties":
            return f"takes only {', '.join(error.schema.get('properties', ())) or 'other names'}"
    return "has none of the forms that are allowed"


def _either(names: Any) -> str:
    return " or ".join(_TYPES.get(name, str(name)) for name in (names if isinstance(names, list) else [names]))


def _written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
