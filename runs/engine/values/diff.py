"""What differs between two stored values. Parts with the same digest are never read."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterator
from dataclasses import dataclass

from .cells import PAGE
from .reading import Value


@dataclass(frozen=True)
class Change:
    """The path is in the new value, unless the part was removed."""

    path: tuple[str, ...]
    old: Value | None
    new: Value | None


def changes(old: Value, new: Value, path: tuple[str, ...] = ()) -> Iterator[Change]:
    if old.text == new.text:
        return
    if (old.kind, old.type) != (new.kind, new.type):
        yield Change(path, old, new)
    elif old.kind == "scalar":
        if json.dumps(old.scalar) != json.dumps(new.scalar):
            yield Change(path, old, new)
    elif old.kind == "list":
        yield from _list_changes(old, new, path)
    else:
        found = list(_field_changes(old, new, path))
        # A table or an image shows only a part of itself, or reads best whole.
        if found and old.kind == "object" and _is_whole(new):
            found = [Change(path, old, new)]
        yield from found


def _is_whole(value: Value) -> bool:
    return bool({"digest", "png"} & {key for key, _ in value.entries()})


def _field_changes(old: Value, new: Value, path: tuple[str, ...]) -> Iterator[Change]:
    before = dict(old.entries())
    for key, value in new.entries():
        if key in before:
            yield from changes(before.pop(key), value, (*path, key))
        else:
            yield Change((*path, key), None, value)
    for key, value in before.items():
        yield Change((*path, key), value, None)


def _list_changes(old: Value, new: Value, path: tuple[str, ...]) -> Iterator[Change]:
    before, after = old.entries(), new.entries()
    start = 0
    while start < min(len(before), len(after)) and _is_same(before[start][1], after[start][1]):
        start += 1
    before, after = before[start:], after[start:]
    new.preload([value for _, value in (*before, *after)] if before and after else [])
    names = [
        [name_of(value) for _, value in side] if before and after else [""] * len(side) for side in (before, after)
    ]
    for is_same, gone, come in _blocks(*names):
        removed, added = before[gone], after[come]
        # Items that only stand in the same place are one item changed, unless they have names of their own.
        has_names = any(name.startswith("id ") for name in (*names[0][gone], *names[1][come]))
        if is_same or (len(removed) == len(added) and not has_names):
            for (_, was), (key, now) in zip(removed, added, strict=True):
                yield from changes(was, now, (*path, key))
        else:
            yield from (Change((*path, key), was, None) for key, was in removed)
            yield from (Change((*path, key), None, now) for key, now in added)


def _is_same(old: Value, new: Value) -> bool:
    """One reader gives one object for a page that both share, which saves spelling it."""
    return old.cell is new.cell or old.text == new.text


def name_of(item: Value) -> str:
    """What makes two items the same item: a message's id, or else all of it."""
    known = item.get("id") if item.kind in ("dict", "object") and item.size <= PAGE else None
    return f"id {known.scalar}" if known and known.scalar is not None else item.text


def _blocks(before: list[str], after: list[str]) -> list[tuple[bool, slice, slice]]:
    if len(before) * len(after) > 1_000_000:  # matching is quadratic: compare by position instead
        shared = min(len(before), len(after))
        return [(True, slice(shared), slice(shared)), (False, slice(shared, None), slice(shared, None))]
    opcodes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [(tag == "equal", slice(a, b), slice(c, d)) for tag, a, b, c, d in opcodes]
