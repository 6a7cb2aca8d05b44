"""The form of a JSON Patch (RFC 6902). It is checked before any agent process is asked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from forkpoint import pointers
from forkpoint.errors import EditError, InvalidError, TooLargeError

MOST = 1000
LONGEST_PATH = 10_000
_NEEDS = {"add": "value", "replace": "value", "test": "value", "remove": None, "move": "from", "copy": "from"}


@dataclass(frozen=True)
class Operation:
    op: str
    path: list[str]
    value: Any = None
    source: list[str] | None = None


def parse(edits: Any) -> list[Operation]:
    if not isinstance(edits, list):
        raise InvalidError('edits is a list, as in [{"op": "replace", "path": "/total", "value": 40}].')
    if len(edits) > MOST:
        raise TooLargeError(f"A fork takes at most {MOST} edits. Replace a whole list or object with one.")
    return [_operation(number, edit) for number, edit in enumerate(edits)]


def _operation(number: int, edit: Any) -> Operation:
    if not isinstance(edit, dict) or not isinstance(edit.get("path"), str):
        raise InvalidError(f'Edit {number} needs an "op" and a "path", as in {{"op": "remove", "path": "/notes/0"}}.')
    op, path = edit.get("op"), edit["path"]
    if (length := max(len(path), len(str(edit.get("from"))))) > LONGEST_PATH:
        raise InvalidError(f"A path has at most {LONGEST_PATH:,} characters, and that of edit {number} has {length:,}.")
    if not isinstance(op, str) or op not in _NEEDS:
        raise EditError(path, f"{op!r} is not an op. Choose from {', '.join(_NEEDS)}.")
    needs = _NEEDS[op]
    if needs and (needs not in edit or (needs == "from" and not isinstance(edit["from"], str))):
        raise EditError(path, f"{op!r} needs a {needs!r}.")
    source = pointers.split(edit["from"]) if needs == "from" else None
    return Operation(op, pointers.split(path), edit.get("value"), source)
