"""Two runs' steps in pairs, and where their states and files differ."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from forkpoint.errors import NotFoundError
from forkpoint.values import volatile_fields
from forkpoint.values.comparison import ValueComparer
from forkpoint.values.diff import ValueChange
from runs.comparing import alignment
from runs.comparing.files import FileComparison, FileDifference
from runs.models import Checkpoint, Run
from runs.queries import timeline, values

_ADDRESS = re.compile(r" at 0x[0-9a-f]+>")


@dataclass(frozen=True)
class Row:
    """One pair of steps. `likeness` is same, files, state, step, only_a or only_b, or None between the two styles."""

    number: int
    a: Checkpoint | None
    b: Checkpoint | None
    likeness: str | None


class Comparison:
    """Two runs, compared. It stops at the heads that the runs were read with, so that all its parts agree."""

    def __init__(self, a: Run, b: Run) -> None:
        self.a, self.b = a, b
        self._cells, self._likeness = values.reader(), comparer_of_runs()

    @property
    def is_one_style(self) -> bool:
        """A graph's state has nothing in common with a smolagents agent's."""
        return self.a.kind == self.b.kind

    @cached_property
    def _pairs(self) -> list[alignment.Pair]:
        a, b = (
            list(timeline.checkpoints(run).filter(number__lte=run.head or 0).defer("before", "sends", "lost"))
            for run in (self.a, self.b)
        )
        return alignment.aligned(a, b, self._are_alike)

    @property
    def size(self) -> int:
        return len(self._pairs)

    @cached_property
    def first_difference(self) -> int | None:
        """A step that a run has yet to take is no difference."""
        if not self.is_one_style:
            return None
        ignored = {"same", *(["only_b"] * (not self.a.has_ended)), *(["only_a"] * (not self.b.has_ended))}
        return next((number for number in range(self.size) if self.row(number).likeness not in ignored), None)

    def row(self, number: int) -> Row:
        if not 0 <= number < self.size:
            has = f"has 0 to {self.size - 1}" if self.size else "has none yet"
            raise NotFoundError(f"There is no row {number}. This comparison {has}.")
        a, b = self._pairs[number]
        return Row(number, a, b, self._judge(a, b))

    def row_of(self, number: int) -> int | None:
        """The number of the row that has this checkpoint of `a`."""
        return next((at for at, (a, _) in enumerate(self._pairs) if a and a.number == number), None)

    def rows(self, first: int, count: int) -> list[Row]:
        return [self.row(number) for number in range(first, min(first + count, self.size))]

    def checkpoints(self, first: int, count: int) -> list[tuple[int | None, ...]]:
        """The numbers in some rows, which are far quicker to get than the rows."""
        return [tuple(it.number if it else None for it in pair) for pair in self._pairs[first : first + count]]

    def differences(self, a: Checkpoint, b: Checkpoint) -> Iterator[ValueChange]:
        if a.kind == "smolagents":
            return self._between(a.state, b.state, volatile_fields.AGENT_STATE)
        return self._between(
            a.state, b.state, volatile_fields.NOTHING if a.ran or b.ran else volatile_fields.GRAPH_INPUT
        )

    @property
    def knows_files(self) -> bool:
        """An imported run, or one from an earlier release, has no record of them."""
        return all(run.sees_world and not run.imported for run in (self.a, self.b))

    def file_differences(self, row: Row) -> list[FileDifference]:
        return self._files.between(row.a.number, row.b.number) if row.a and row.b else []

    @cached_property
    def _files(self) -> FileComparison:
        return FileComparison(self.a, self.b)

    @property
    def has_same_output(self) -> bool | None:
        if self.a.output is None or self.b.output is None or not self.is_one_style:
            return None
        return not any(self._between(self.a.output, self.b.output))

    def _between(self, a: str, b: str, rule: volatile_fields.Rule = volatile_fields.NOTHING) -> Iterator[ValueChange]:
        if a != b:
            old, new = values.read(a, self._cells), values.read(b, self._cells)
            yield from self._likeness.differences(old, new, rule=rule)

    def _are_alike(self, a: Checkpoint, b: Checkpoint) -> bool:
        return not any(self.differences(a, b))

    def _judge(self, a: Checkpoint | None, b: Checkpoint | None) -> str | None:
        if not self.is_one_style:
            return None
        if a is None or b is None:
            return "only_a" if a else "only_b"
        if sorted(a.ran) != sorted(b.ran):
            return "step"
        if not self._are_alike(a, b):
            return "state"
        return "files" if self._files.between(a.number, b.number) else "same"


def comparer_of_runs() -> ValueComparer:
    """It leaves out what differs between any two runs."""
    return ValueComparer(_differ_only_in_addresses, volatile_fields.OF_A_REPLY)


def _differ_only_in_addresses(a: object, b: object) -> bool:
    """A CodeAgent's observations have the repr of what its code ended with, such as a function."""
    return isinstance(a, str) and isinstance(b, str) and _ADDRESS.sub(">", a) == _ADDRESS.sub(">", b)
