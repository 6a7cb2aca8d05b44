"""The conversations of two runs side by side, a page at a time, and where they part."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from debugger.showing.conversation import sent_prompts, transcript
from debugger.showing.conversation.message_lists import MessageList
from debugger.showing.conversation.messages import Message, digest_of
from debugger.showing.conversation.scopes import Scopes
from forkpoint.values.cells import PAGE
from runs.models import Run
from runs.queries import timeline

SHOWN = 2 * transcript.SHOWN  # items of each list, which is what `transcript.before` gives
LEAD = 10  # of those, before the place where they part


@dataclass(frozen=True)
class Pair:
    a: Message | None
    b: Message | None
    is_parting: bool = False

    @property
    def sides(self) -> list[tuple[str, Message | None]]:
        return [("A", self.a), ("B", self.b)]

    @property
    def is_same(self) -> bool:
        return bool(self.a and self.b and _said(self.a) == _said(self.b))


class _Side:
    """A run's outermost conversation, as it is at its newest checkpoint."""

    def __init__(self, run: Run) -> None:
        self.run, self._scopes = run, Scopes(run)
        last = timeline.checkpoints(run).filter(namespace="", number__lte=run.head or 0).values_list("number").last()
        self.held: MessageList | None = self._scopes.messages(last[0]) if last else None
        self.size = self.held.size if self.held else 0

    def system(self) -> list[Message]:
        return sent_prompts.near(self._scopes, self.held).system if self.held else []

    def page(self, start: int) -> list[Message]:
        shown = transcript.before(self._scopes, self.held.row.number, start + SHOWN).messages if self.held else []
        return [it for it in shown if it.index >= start]


def context(a: Run, b: Run, start: int | None) -> dict[str, Any]:
    """From that item on, or else from a little before they part."""
    sides = _Side(a), _Side(b)
    parting, size = _parting(*sides), max(it.size for it in sides)
    if start is None:
        start = 0 if size <= SHOWN else max(0, size - SHOWN + LEAD if parting is None else parting - LEAD)
    start = min(start, size)
    return {
        "lacking": [(letter, it.run) for letter, it in zip("AB", sides, strict=True) if not it.held],
        "system": (system := [Pair(x, y) for x, y in zip_longest(sides[0].system(), sides[1].system())]),
        "has_other_system": any(it.a and it.b and not it.is_same for it in system),
        "pairs": list(_paired(sides[0].page(start), sides[1].page(start), parting)),
        "parting": parting,
        "parting_page": None if parting is None or start <= parting < start + SHOWN else max(0, parting - LEAD),
        "start": start,
        "earlier": max(0, start - SHOWN) if start else None,
        "later": start + SHOWN if start + SHOWN < size else None,
    }


def _parting(a: _Side, b: _Side) -> int | None:
    """The first item that differs. What a run has yet to say is no difference."""
    if not (a.held and b.held):
        return None
    same = {page for page, (x, y) in enumerate(zip(a.held.held.pages, b.held.held.pages, strict=False)) if x == y}
    for start in (it for it in range(0, max(a.size, b.size), PAGE) if it // PAGE not in same):
        for mine, theirs in zip_longest(a.held.between(start, start + PAGE), b.held.between(start, start + PAGE)):
            if mine and theirs and _said(mine) == _said(theirs):
                continue
            ends = ((a.run, mine), (b.run, theirs))
            if any(not run.has_ended and (it is None or (it.is_pending and a.held.is_memory)) for run, it in ends):
                return None
            return min(it.index for it in (mine, theirs) if it)
    return None


def _paired(a: list[Message], b: list[Message], parting: int | None) -> Iterator[Pair]:
    """By position up to where they part, and then so that the same messages stand side by side."""
    said = [list(map(_said, side)) for side in (a, b)]
    same = next((at for at, (x, y) in enumerate(zip_longest(*said)) if x != y), len(a))
    pairs: list[tuple[Message | None, Message | None]] = list(zip(a[:same], b[:same], strict=True))
    for _, i, j, k, m in difflib.SequenceMatcher(None, said[0][same:], said[1][same:], autojunk=False).get_opcodes():
        pairs += zip_longest(a[same + i : same + j], b[same + k : same + m])
    for at, pair in enumerate(pairs):
        yield Pair(*pair, is_parting=at == same and any(it and it.index == parting for it in pair))


def _said(message: Message) -> str:
    """Without its ids, which differ in any two runs."""
    parts = [(it.kind, it.label, it.url, it.excerpt or (it.value and it.value.text)) for it in message.parts]
    return digest_of([message.role, message.has_failed, parts])
