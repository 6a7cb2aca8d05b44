"""A run's checkpoints by the graph or agent that they are in, and the conversation at each."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from django.contrib.postgres.aggregates import ArrayAgg

from debugger.showing.conversation import message_lists
from debugger.showing.conversation.message_lists import MessageList
from runs.models import Checkpoint, Run
from runs.queries import timeline, values

LONGEST_READ = 1 << 20  # bytes. Only the start of a longer text is fetched


@dataclass(frozen=True)
class Scope:
    namespace: str
    outer: str | None
    numbers: list[int]

    def up_to(self, number: int) -> list[int]:
        return self.numbers[: bisect.bisect_right(self.numbers, number)]

    def after(self, number: int) -> list[int]:
        return self.numbers[bisect.bisect_right(self.numbers, number) :]


class Scopes:
    """It keeps what it has read, so make one for each request."""

    def __init__(self, run: Run) -> None:
        self.run, self.cells = run, values.glance(LONGEST_READ)
        self._rows: dict[int, Checkpoint] = {}
        self._lists: dict[int, MessageList | None] = {}

    @cached_property
    def _all(self) -> dict[str, Scope]:
        found = timeline.checkpoints(self.run).order_by().values_list("namespace", "enclosing")
        return {
            namespace: Scope(namespace, enclosing[-1] if enclosing else None, sorted(numbers))
            for namespace, enclosing, numbers in found.annotate(numbers=ArrayAgg("number"))
        }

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
