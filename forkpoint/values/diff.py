"""What differs between two stored values. Parts with the same digest are never read."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import dataclass

from forkpoint.values.cells import PAGE, TextStart
from forkpoint.values.stored_value import Value

MOST_PAIRS, MOST_MATCHED = 1_000_000, 5000  # matching items is quadratic, and reads them all


@dataclass(frozen=True)
class ValueChange:
    """One difference. The path is in the new value, unless the part was removed."""

    path: tuple[str, ...]
    old: Value | None
    new: Value | None


def changes(old: Value, new: Value, path: tuple[str, ...] = (), in_place: bool = False) -> Iterator[ValueChange]:
    """With `in_place` it is known that no item has moved, so lists of one length are compared by position."""
    if old.text == new.text:
        return
    if (old.kind, old.type) != (new.kind, new.type):
        yield ValueChange(path, old, new)
    elif old.kind == "scalar":
        if _identity(old.scalar) != _identity(new.scalar):
            yield ValueChange(path, old, new)
    elif old.kind == "list":
        yield from _list_changes(old, new, path, in_place)
    else:
        found = list(_field_changes(old, new, path, in_place))
        # A table or an image shows only a part of itself, or reads best whole.
        if found and old.kind == "object" and _is_whole(new):
            found = [ValueChange(path, old, new)]
        yield from found


def _identity(scalar: object) -> object:
    """1, 1.0 and true all differ."""
    return [scalar.digest] if isinstance(scalar, TextStart) else scalar if isinstance(scalar, str) else (repr(scalar),)


def _is_whole(value: Value) -> bool:
    return bool({"digest", "png"} & {key for key, _ in value.entries()})


def _field_changes(old: Value, new: Value, path: tuple[str, ...], in_place: bool) -> Iterator[ValueChange]:
    start = _shared_pages(old, new) * PAGE
    before = dict(old.entries(start))
    for key, value in new.entries(start):
        if key in before:
            yield from changes(before.pop(key), value, (*path, key), in_place)
        else:
            yield ValueChange((*path, key), None, value)
    for key, value in before.items():
        yield ValueChange((*path, key), value, None)


def _list_changes(old: Value, new: Value, path: tuple[str, ...], in_place: bool) -> Iterator[ValueChange]:
    start = _shared_pages(old, new) * PAGE
    for (_, was), (_, now) in zip(_onwards(old, start), _onwards(new, start), strict=False):
        if not _is_same(was, now):
            break
        start += 1
    left = old.size - start, new.size - start
    can_match = 0 < left[0] * left[1] <= MOST_PAIRS and max(left) <= MOST_MATCHED
    if can_match and not (in_place and old.size == new.size):
        return _matched(old, new, start, path)
    return _by_position(old, new, start, path, in_place)


def _shared_pages(old: Value, new: Value) -> int:
    """How many pages at their start are the same."""
    pairs = list(zip(old.pages, new.pages, strict=False))
    return next((page for page, (was, now) in enumerate(pairs) if was != now), len(pairs))


def _onwards(value: Value, start: int) -> Iterator[tuple[str, Value]]:
    for at in range(start, value.size, PAGE):
        yield from value.entries(at, at + PAGE)


def _by_position(old: Value, new: Value, start: int, path: tuple[str, ...], in_place: bool) -> Iterator[ValueChange]:
    both = min(old.size, new.size)
    shared = {page for page, (was, now) in enumerate(zip(old.pages, new.pages, strict=False)) if was == now}
    for page in range(start // PAGE, -(-both // PAGE)):
        if page not in shared:
            span = max(start, page * PAGE), min(both, (page + 1) * PAGE)
            pairs = list(zip(old.entries(*span), new.entries(*span), strict=True))
            new.preload([value for pair in pairs if not _is_same(pair[0][1], pair[1][1]) for _, value in pair])
            for (_, was), (key, now) in pairs:
                yield from changes(was, now, (*path, key), in_place)
    yield from (ValueChange((*path, key), was, None) for key, was in _onwards(old, both))
    yield from (ValueChange((*path, key), None, now) for key, now in _onwards(new, both))


def _matched(old: Value, new: Value, start: int, path: tuple[str, ...]) -> Iterator[ValueChange]:
    before, after = old.entries(start), new.entries(start)
    new.preload([value for _, value in (*before, *after)])
    names = [[name_of(value) for _, value in side] for side in (before, after)]
    for is_same, gone, come in _blocks(*names):
        removed, added = before[gone], after[come]
        # Items that only stand in the same place are one item changed, unless they have names of their own.
        has_names = any(name.startswith("id ") for name in (*names[0][gone], *names[1][come]))
        if is_same or (len(removed) == len(added) and not has_names):
            for (_, was), (key, now) in zip(removed, added, strict=True):
                yield from changes(was, now, (*path, key))
        else:
            yield from (ValueChange((*path, key), was, None) for key, was in removed)
            yield from (ValueChange((*path, key), None, now) for key, now in added)


def _is_same(old: Value, new: Value) -> bool:
    """One reader gives one object for a page that both share, which saves spelling it."""
    return old.cell is new.cell or old.text == new.text


def name_of(item: Value) -> str:
    """What makes two items the same item: a message's id, or else all of it."""
    known = item.get("id") if item.kind in ("dict", "object") and item.size <= PAGE else None
    return f"id {known.scalar}" if known and known.scalar is not None else item.text


def _blocks(before: list[str], after: list[str]) -> list[tuple[bool, slice, slice]]:
    opcodes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [(tag == "equal", slice(a, b), slice(c, d)) for tag, a, b, c, d in opcodes]
