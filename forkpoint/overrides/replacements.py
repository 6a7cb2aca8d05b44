"""Turns an edit of a text into the smallest replacements that make it.

Those then fit the same template when its other parts, such as a date or a user's name, have changed.
"""

from __future__ import annotations

import difflib
import functools
import itertools
import re
from collections.abc import Iterator, Sequence

from forkpoint.masking import masks

SHORTEST = 4  # characters: anything shorter may turn up in a part that changes
NEAREST_APART = 6  # tokens between two edits, under which they are one
MOST = 10  # for one text, past which they are one
MOST_COMPARED = 3000  # lines or tokens
_TOKEN = re.compile(rf"{masks.MASK.pattern}|\w+|\s+|.", re.DOTALL)

Span = tuple[int, int, int, int]  # a range of the old text's tokens, and what the new text has in its place


def smallest(old: str, new: str, others: Sequence[str] = ()) -> list[tuple[str, str]]:
    """Pairs of old and new text, to be replaced in turn. If it can be helped, none is found in the `others`."""
    before, after = _tokens(old), _tokens(new)
    others = [it.replace(old, "\0") for it in others if old]  # a copy of the text has the same source
    found, shift, tokens = [], 0, list(before)
    for first, last, start, end in _edits(before, after):
        first, last, put = first + shift, last + shift, after[start:end]
        left, right = _with_context(tokens, first, last, others)
        found.append(("".join(tokens[left:right]), "".join([*tokens[left:first], *put, *tokens[last:right]])))
        tokens[first:last] = put
        shift += len(put) - (last - first)
    made = functools.reduce(lambda text, pair: replaced(text, *pair), found, old)
    return found if made == new or not old else [(old, new)]


def replaced(text: str, old: str, new: str) -> str:
    """Words that were added to the old ones are not added again, as they would be once the source has the change."""
    return new.join(it.replace(old, new) for it in (text.split(new) if old in new else [text]))


def _tokens(text: str) -> list[str]:
    return [it[0] for it in _TOKEN.finditer(text)]


def _edits(before: list[str], after: list[str]) -> list[Span]:
    merged: list[Span] = []
    for span in _differences(before, after):
        if merged and span[0] - merged[-1][1] < NEAREST_APART:
            earlier = merged.pop()
            span = earlier[0], span[1], earlier[2], span[3]
        merged.append(span)
    return merged if len(merged) <= MOST else [(merged[0][0], merged[-1][1], merged[0][2], merged[-1][3])]


def _differences(before: list[str], after: list[str]) -> Iterator[Span]:
    """Line by line first, since comparing takes time in the square of the length."""
    old, new = _lines(before), _lines(after)
    lines = (
        ["".join(tokens[a:b]) for a, b in itertools.pairwise(ends)] for tokens, ends in ((before, old), (after, new))
    )
    for first, last, start, end in _compared(*lines):
        for span in _compared(before[old[first] : old[last]], after[new[start] : new[end]]):
            yield old[first] + span[0], old[first] + span[1], new[start] + span[2], new[start] + span[3]


def _lines(tokens: list[str]) -> list[int]:
    """Where each line starts, and where the last ends."""
    return [0, *(at + 1 for at, it in enumerate(tokens[:-1]) if "\n" in it), len(tokens)]


def _compared(old: list[str], new: list[str]) -> list[Span]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old), len(new)) > MOST_COMPARED:
        return [(head, head + len(old), head, head + len(new))]
    steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
    return [(head + a, head + b, head + c, head + d) for kind, a, b, c, d in steps if kind != "equal"]


def _shared(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, pair in pairs if pair[0] != pair[1]), min(len(one), len(other)))


def _with_context(tokens: list[str], first: int, last: int, others: list[str]) -> tuple[int, int]:
    """Widens the range until its text is found only there."""
    whole, at = "".join(tokens), len("".join(tokens[:first]))
    elsewhere = [it for it in others if not 0 <= at - whole.find(it) <= len(it) or it not in whole]
    left, right, step = first, last, 1
    while (left, right) != (0, len(tokens)):
        text = "".join(tokens[left:right])
        is_unique = whole.find(text) == whole.rfind(text) and not any(text in it for it in elsewhere)
        if is_unique and len(text.strip()) >= SHORTEST:
            break
        to_left = _cost(tokens[max(0, left - 3) : left], first - left)
        if to_left <= _cost(tokens[right : right + 3], right - last):
            left = max(0, left - step)
        else:
            right = min(len(tokens), right + step)
        step = 1 + (first - left + right - last) // 50  # a text that repeats itself would take long
    return left, right


def _cost(tokens: list[str], taken: int) -> tuple[bool, bool, int]:
    """Of taking these next. A number or a secret is likely to be a part that changes."""
    return not tokens, any(re.search(r"\d", it) or masks.MASK.match(it) for it in tokens), taken
