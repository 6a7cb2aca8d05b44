"""A value written out whole, so that no two values look alike: "true" is not true, and "5" is not 5."""

from __future__ import annotations

import json
from typing import Any

_WIDTH = 48


def text(value: Any, indent: str = "") -> str:
    """JSON, with each part that is short on one line, and characters that cannot be seen spelt out."""
    line = _visible(json.dumps(value, ensure_ascii=False))
    if len(line) <= _WIDTH or not isinstance(value, (dict, list)):
        return line
    inner = f"{indent}  "
    if isinstance(value, list):
        ends, parts = "[]", [text(item, inner) for item in value]
    else:
        ends, parts = "{}", [f"{text(key)}: {text(item, inner)}" for key, item in value.items()]
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(parts) + f"\n{indent}{ends[1]}"


def kind(value: Any) -> str:
    """What it is, in words for someone who does not read JSON."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    names = {str: "text", int: "a number", float: "a number", list: "a list", dict: "named values"}
    return names.get(type(value), "nothing")


def _visible(line: str) -> str:
    return line if line.isprintable() else "".join(it if it.isprintable() else json.dumps(it)[1:-1] for it in line)
