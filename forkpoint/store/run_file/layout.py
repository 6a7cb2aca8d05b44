"""Spells a record's JSON on lines that a reviewer can read. Reading does not depend on it."""

from __future__ import annotations

import json
from typing import Any

WIDTH = 160

_flat = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def spelt(data: Any, depth: int = 1) -> str:
    """Short parts share a line. Each line of a text has its own."""
    if len(text := _flat(data)) <= WIDTH or not isinstance(data, (dict, list)):
        return text
    indent = "\n" + " " * min(depth, 20)
    if isinstance(data, dict) and list(data) == ["$lines"]:
        return f'{{"$lines":[{indent}{f",{indent}".join(map(_flat, data["$lines"]))}]}}'
    if isinstance(data, dict):
        parts, ends = [f"{_flat(key)}:{spelt(item, depth + 1)}" for key, item in data.items()], "{}"
    else:
        parts, ends = [spelt(item, depth + 1) for item in data], "[]"
    pieces, room = [parts[0]], WIDTH - len(parts[0])
    for part in parts[1:]:
        fits = len(part) < room
        pieces.append(f",{part}" if fits else f",{indent}{part}")
        room = (room if fits else WIDTH) - len(part) - 1
    return f"{ends[0]}{''.join(pieces)}{ends[1]}"
