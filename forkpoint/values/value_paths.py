"""Where a part of a value was one step earlier. An item of a list is followed when it moves."""

from __future__ import annotations

from collections.abc import Sequence

from forkpoint import pointers
from forkpoint.values import diff
from forkpoint.values.stored_value import Value


def part_at(value: Value | None, keys: Sequence[str]) -> Value | None:
    for key in keys:
        value = value.get(key) if value else None
    return value


def is_same(old: Value | None, new: Value | None) -> bool:
    if old is None or new is None:
        return old is new
    return old.text == new.text or (old.size == new.size and next(diff.changes(old, new), None) is None)


def earlier_path(old: Value | None, new: Value | None, keys: Sequence[str]) -> list[str] | None:
    """None if it is in an item that the list did not have."""
    if not keys or old is None or new is None or old.cell == new.cell:
        return list(keys)
    key, index = keys[0], pointers.index(keys[0])
    if old.kind == new.kind == "list" and index is not None and index < new.size:
        if (index := _earlier_index(old, new, index)) is None:
            return None
        key = str(index)
    rest = earlier_path(old.get(key), new.get(keys[0]), keys[1:])
    return None if rest is None else [key, *rest]


def _earlier_index(old: Value, new: Value, index: int) -> int | None:
    item, was = new.entries(index, index + 1)[0][1], old.get(str(index))
    # That a number equals another says nothing of where it came from, so it is known by its place.
    if item.kind == "scalar" and not isinstance(item.scalar, str):
        return index
    if was and diff.name_of(was) == diff.name_of(item):
        return index
    before, after = _names(old), _names(new)
    kept = {at for at, (left, right) in enumerate(zip(before, after, strict=False)) if left == right}
    sources = [at for at, name in enumerate(before) if name == after[index] and at not in kept]
    nth = sum(name == after[index] and at not in kept for at, name in enumerate(after[:index]))
    if nth < len(sources):
        return sources[nth]
    if was is None or before[index].startswith("id ") or after[index].startswith("id "):
        return None
    # It is the old item, changed, only if nothing has shifted.
    displaced = {name for at, name in enumerate(after) if at not in kept}
    has_shifted = any(name in displaced for at, name in enumerate(before) if at not in kept)
    return None if has_shifted or (len(before) != len(after) and len(kept) < len(before) - 1) else index


def _names(items: Value) -> list[str]:
    values = [value for _, value in items.entries()]
    items.preload(values)
    return [diff.name_of(value) for value in values]
