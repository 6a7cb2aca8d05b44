"""A run's checkpoints by the graph or agent that they are in, and the conversation at each."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from django.contrib.postgres.aggregates import ArrayAgg

from debugger.showing.conversation import message_lists
from debugger.showing.conversation.message_lists import MessageList
from runs.memo import Memo
from runs.models import Checkpoint, Run
from runs.queries import timeline, values

LONGEST_READ = 1 << 20  # bytes. Only the start of a longer text is fetched
WORTH_KEEPING = 200  # checkpoints


@dataclass(frozen=True)
class Scope:
    namespace: str
    outer: str | None
    numbers: list[int]

    def up_to(self, number: int) -> list[int]:
        return self.numbers[: bisect.bisect_right(self.numbers, number)]

    def after(self, number: int) -> list[int]:
        return self.numbers[bisect.bisect_right(self.numbers, number) :]


@dataclass(frozen=True)
class _Known:
    """A run's scopes, up to a checkpoint."""

    last: int
    checkpoint_id: str
    scopes: dict[str, Scope]


_KNOWN = Memo[_Known](50)  # by run


class Scopes:
    """It keeps what it has read, so make one for each request."""

    def __init__(self, run: Run) -> None:
        self.run, self.cells = run, values.glance(LONGEST_READ)
        self._rows: dict[int, Checkpoint] = {}
        self._lists: dict[int, MessageList | None] = {}

    @cached_property
    def _all(self) -> dict[str, Scope]:
        """Of a long run, it reads only the checkpoints that are new since an earlier request."""
        known = _KNOWN.get(self.run.id)
        # A database that crashed, or was restored, may have lost the last ones.
        if not (known and [it.checkpoint_id for it in self.rows([known.last])] == [known.checkpoint_id]):
            known = _Known(-1, "", {})
        new = timeline.checkpoints(self.run).filter(number__gt=known.last).order_by()
        scopes, last = dict(known.scopes), known.last
        for name, enclosing, numbers in new.values_list("namespace", "enclosing").annotate(numbers=ArrayAgg("number")):
            earlier, last = scopes[name].numbers if name in scopes else [], max(last, *numbers)
            scopes[name] = Scope(name, enclosing[-1] if enclosing else None, earlier + sorted(numbers))
        if last >= known.last + WORTH_KEEPING and sum(len(it.numbers) for it in scopes.values()) == last + 1:
            _KNOWN.put(self.run.id, _Known(last, self.row(last).checkpoint_id, scopes))
        return scopes

    def named(self, namespace: str) -> Scope:
        return self._all.get(namespace) or Scope(namespace, None, [])

    def inside(self, namespace: str) -> list[Scope]:
        """Those that the steps of this one began, in order."""
        return sorted((it for it in self._all.values() if it.outer == namespace), key=lambda it: it.numbers[0])

    def rows(self, numbers: Iterable[int]) -> list[Checkpoint]:
        wanted = list(numbers)
        if missing := set(wanted) - self._rows.keys():
            found = list(timeline.checkpoints(self.run).filter(number__in=missing))
            self._rows.update((it.number, it) for it in found)
            if states := [values.read(it.state, self.cells) for it in found]:
                states[0].preload(states)
        return [self._rows[it] for it in wanted if it in self._rows]

    def row(self, number: int) -> Checkpoint:
        if number not in self._rows:
            self._rows[number] = timeline.checkpoint(self.run, number)
        return self._rows[number]

    def messages(self, number: int) -> MessageList | None:
        if number not in self._lists:
            self._lists[number] = message_lists.of(self.row(number), self.cells)
        return self._lists[number]

    def nearest(self, number: int) -> MessageList | None:
        """The conversation at a checkpoint or, in a subgraph that has none, the one around it."""
        around = (self.named(it).up_to(number)[-1:] for it in reversed(self.row(number).enclosing))
        return self.messages(number) or next(filter(None, (self.messages(it[0]) for it in around if it)), None)

    def earliest(self, last: Checkpoint, holds: Callable[[int], bool]) -> tuple[int | None, int]:
        """Going back from `last` in its scope: a checkpoint at which something does not hold, and the one after it.

        It reads ever fewer of them, and then halves the gap, so a long run takes a few dozen.
        """
        numbers = self.named(last.namespace).up_to(last.number)
        end = len(numbers) - 1
        places = sorted({max(0, end - (1 << power)) for power in range(end.bit_length() + 1)}, reverse=True)
        self.rows(numbers[it] for it in places)
        good = end
        for place in places:
            if not holds(numbers[place]):
                first = bisect.bisect_left(numbers, True, place + 1, good, key=holds)
                return numbers[first - 1], numbers[first]
            good = place
        return None, numbers[0]
