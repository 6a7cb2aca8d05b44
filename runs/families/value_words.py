"""A change to a value in a few words, as in `order.amount 120 → 40`. Secrets show as masks."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from typing import Any

from forkpoint.masking import SECRETS, sealed_text
from forkpoint.text import one_line, plural, printable
from forkpoint.values.cells import TextStart
from forkpoint.values.diff import ValueChange
from forkpoint.values.stored_value import Value, same_json

LONGEST = 40
_BEFORE = 14  # characters that are kept before the place where two texts part
ABSENT = object()


def of_change(change: ValueChange) -> str:
    keys = ("input", *change.path[1:]) if change.path[:1] == ("__start__",) else change.path
    path, old, new = name_of(keys), change.old, change.new
    if old and new and type(old.scalar) is type(new.scalar) is str:
        return f"{path} {of_texts(old.scalar, new.scalar)}".strip()
    return _arrow(path, _brief(old) if old else None, _brief(new) if new else None)


def of_turn(given: Value) -> str:
    return f"later asked {_brief(_said(given))}"


def _said(given: Value) -> Value:
    """The task or the last message, if the input has one."""
    if given.kind == "list" and given.size:
        return _said(given.entries(given.size - 1)[0][1])
    parts = dict(given.entries(0, 8))
    inner = next((parts[key] for key in ("task", "messages", "content", "text") if key in parts), None)
    if inner and inner is parts.get("content") and inner.kind == "list":  # the words come before any attachments
        inner = inner.get("0")
    return _said(inner) if inner else given


def of_settings(path: tuple[str, ...], old: Any, new: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    """The path and the words for each part of some JSON that differs. A side may be ABSENT."""
    before: Any = {} if old is ABSENT or old is None else old
    after: Any = {} if new is ABSENT or new is None else new
    if isinstance(before, dict) and isinstance(after, dict) and (before or after or not path[1:]):
        for key in {**before, **after}:
            yield from of_settings((*path, key), before.get(key, ABSENT), after.get(key, ABSENT))
    elif not same_json(old, new):
        old, new = sealed_text.hide_settings([old, new])
        if isinstance(old, str) and isinstance(new, str):
            yield path, of_texts(old, new)
        else:
            yield path, _arrow("", *(None if it is ABSENT else of_json(it) for it in (old, new)))


def of_texts(old: str, new: str) -> str:
    old, new = apart(old, new)
    return "changed" if old == new else f"{old} → {new}"


def apart(old: str, new: str, longest: int = LONGEST) -> tuple[str, str]:
    """Both in quotes, from just before where they part."""
    old, new = _masked(old), _masked(new)
    same = sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, old, new)))
    if same > _BEFORE and max(len(old), len(new)) > longest:
        start = old.find(" ", same - _BEFORE, same) + 1 or same - _BEFORE
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return f'"{_cut(old, longest)}"', f'"{_cut(new, longest)}"'


def of_json(data: Any) -> str:
    return _cut(json.dumps(sealed_text.shown(data), ensure_ascii=False))


def name_of(path: tuple[str, ...]) -> str:
    return _cut(_masked(".".join(path)), 2 * LONGEST)


def _arrow(path: str, old: str | None, new: str | None) -> str:
    if old is None or new is None:
        return (f"{path} + {new}" if old is None else f"{path} removed").strip()
    return (f"{path} changed" if old == new else f"{path} {old} → {new}").strip()


def _brief(value: Value) -> str:
    if isinstance(text := value.scalar, TextStart):
        return f"a text of {text.size // 1000:,} kB"
    if value.kind == "scalar":
        return of_json(text)
    if value.kind == "lost":
        return _cut(value.type)
    entries = value.entries(0, 8)
    if (content := dict(entries).get("content")) and content.scalar:
        return _brief(content)
    if value.kind == "object":
        return _cut(value.type)
    if value.size > 3 or any(isinstance(it.cell, dict) for _, it in entries):
        return plural(value.size, "item" if value.kind == "list" else "key")
    keys = itertools.repeat("") if value.kind == "list" else (f"{_masked(key)}: " for key, _ in entries)
    inside = ", ".join(key + _brief(it) for key, (_, it) in zip(keys, entries, strict=False))
    return _cut(f"[{inside}]" if value.kind == "list" else f"{{{inside}}}")


def _masked(text: str) -> str:
    """Before a text is cut, or a part of a secret could be left."""
    return SECRETS.mask(sealed_text.shown(text))


def _cut(text: str, longest: int = LONGEST) -> str:
    return printable(one_line(text, longest))
