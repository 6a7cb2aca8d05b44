"""How a fork's output differs from its parent's, as far as small parts of them can tell."""

from __future__ import annotations

import contextlib
from collections.abc import Container, Iterator
from dataclasses import dataclass

from forkpoint.values.cells import PAGE
from forkpoint.values.diff import ValueChange
from forkpoint.values.stored_value import Value
from runs.comparing.comparison import comparer_of_runs
from runs.families import value_words
from runs.families.small_values import SmallValues, TooMuchToReadError

LONGEST = 80
_SAME, _OTHER = "same answer", "another answer"
Paths = Container[tuple[str, ...]]


@dataclass(frozen=True)
class Difference:
    words: tuple[str, ...] = ()
    said: str = ""  # the new answer
    is_same: bool = False  # in every part


def compared(old: str | None, new: str | None, has_lost: bool, edited: Paths, cells: SmallValues) -> Difference | None:
    """Of two cells. None if it is not known. `has_lost` says that some value could not be saved."""
    if not (old and new):
        return None
    has_lost |= '["lost",' in new
    if old == new and not has_lost:
        return Difference((_SAME,), is_same=True)
    cells.begin()
    with contextlib.suppress(TooMuchToReadError):
        (key, before), (other_key, after) = _last_reply(cells.read(old)), _last_reply(cells.read(new))
        if before and after and key == other_key:
            return _of_replies(before, after, cells) or _beside_reply(old, new, key, has_lost, edited, cells)
        return _of_values(cells.read(old), cells.read(new), has_lost, edited, cells)
    return None


def _of_replies(old: Value, new: Value, cells: SmallValues) -> Difference | None:
    """None if they are the same."""
    cells.met_opaque = False
    if any(comparer_of_runs().differences(old, new)):
        return _another_answer(old.get("content"), new.get("content"))
    return Difference() if cells.met_opaque else None


def _beside_reply(old: str, new: str, key: str, has_lost: bool, edited: Paths, cells: SmallValues) -> Difference:
    """The replies are the same, and the rest of the state may not be. `key` holds the messages."""
    cells.begin()
    with contextlib.suppress(TooMuchToReadError):
        before, after = cells.read(old), cells.read(new)
        if news := _first_news(comparer_of_runs().differences(before, after, rule={key: True}), edited):
            return Difference((_SAME, value_words.of_change(news)))
        is_same = not any(comparer_of_runs().differences(before, after))
        return Difference((_SAME,), is_same=is_same and not (cells.met_opaque or has_lost))
    return Difference((_SAME,))


def _of_values(old: Value, new: Value, has_lost: bool, edited: Paths, cells: SmallValues) -> Difference | None:
    if (first := next(comparer_of_runs().differences(old, new), None)) is None:
        return None if cells.met_opaque or has_lost else Difference((_SAME,), is_same=True)
    if not first.path:
        return _another_answer(old, new, value_words.of_change(first))
    if news := _first_news(comparer_of_runs().differences(old, new), edited):
        return Difference((value_words.of_change(news),))
    return Difference((value_words.of_change(first) if cells.met_opaque else "output differs only where edited",))


def _another_answer(old: Value | None, new: Value | None, otherwise: str = "") -> Difference:
    if old and new and type(old.scalar) is type(new.scalar) is str:
        return Difference((_OTHER,), value_words.apart(old.scalar, new.scalar, LONGEST)[1])
    return Difference((_OTHER,), otherwise)


def _first_news(found: Iterator[ValueChange], edited: Paths) -> ValueChange | None:
    return next((it for it in found if it.path not in edited), None)


def _last_reply(output: Value) -> tuple[str, Value | None]:
    """The key of a list of messages that ends with a model's, and that message."""
    entries = output.entries(0, PAGE) if output.kind != "list" else []
    output.preload([value for _, value in entries])
    ends = ((key, it.entries(it.size - 1)[0][1]) for key, it in reversed(entries) if it.kind == "list" and it.size)
    return next(((key, it) for key, it in ends if _is_reply(it)), ("", None))


def _is_reply(value: Value) -> bool:
    fields = dict(value.entries(0, PAGE))
    return "content" in fields and any(
        fields[it].cell in ("ai", "assistant") for it in fields.keys() & {"role", "type"}
    )
