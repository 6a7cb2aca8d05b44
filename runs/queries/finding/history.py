"""Where one value of a state appeared or changed. It follows one scope, since others may use the same keys."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

from forkpoint import pointers
from forkpoint.errors import InvalidError
from forkpoint.expressions import named_parts
from forkpoint.expressions.source import NeededParts
from forkpoint.values.stored_value import Value
from forkpoint.values.value_paths import earlier_path, is_same, part_at
from runs.models import Checkpoint, Run
from runs.queries import timeline, values

START = ["__start__"]
DEEPEST = 200
CHUNK = 500


@dataclass(frozen=True)
class HistoryEntry:
    """One change of a value.

    `cause` is step, input or edit; `passed` if a scope got it as it was; `unknown` if the timeline has a gap.
    """

    row: Checkpoint
    keys: list[str]
    state: Value
    cause: str
    fork: Run | None = None

    @property
    def value(self) -> Value | None:
        """None if it was removed."""
        return part_at(self.state, self.keys)

    @property
    def path(self) -> str:
        return pointers.join(self.keys)


class History:
    def __init__(self, run: Run) -> None:
        self.run, self.cells = run, values.reader()
        self.read = lru_cache(2 * CHUNK)(partial(values.read, cells=self.cells))

    def of(self, number: int, pointer: str) -> list[HistoryEntry]:
        """Newest first."""
        if len(keys := pointers.split(pointer)) > DEEPEST:
            raise InvalidError(f"A path has at most {DEEPEST} parts.")
        return list(self.back_from(timeline.checkpoint(self.run, number), keys))

    def back_from(self, last: Checkpoint, keys: list[str]) -> Iterator[HistoryEntry]:
        for row, new, old, cause, fork in self._transitions(last, keys):
            earlier = earlier_path(old, new, keys)
            if earlier is None or not is_same(part_at(old, earlier), part_at(new, keys)):
                if old is None and cause == "input" and (around := self._handed_over_by(row, new, keys)):
                    yield HistoryEntry(row, keys, new, "passed")
                    yield from self.back_from(around, keys)
                    return
                yield HistoryEntry(row, keys, new, cause, fork)
            if earlier is None:
                return
            keys = earlier

    def _transitions(
        self, last: Checkpoint, keys: list[str]
    ) -> Iterator[tuple[Checkpoint, Value, Value | None, str, Run | None]]:
        """Each new state of the scope, with the one before it and what made the difference."""
        later: Checkpoint | None = None
        for row in self._rows(last, keys):
            if later and later.before and later.before != row.state:
                yield later, self.read(later.before), self.read(row.state), "unknown", None
            for fork, edited, given in self._edits(row):
                yield row, self.read(edited), self.read(given), "edit", fork
            cause = "input" if row.ran in ([], START) else "step" if row.before else "unknown"
            yield row, self.read(row.unedited or row.state), self.read(row.before) if row.before else None, cause, None
            if row.before is None:
                return
            later = row
        if later and later.before:
            yield later, self.read(later.before), None, "unknown", None

    def _rows(self, last: Checkpoint, keys: list[str]) -> Iterator[Checkpoint]:
        need = NeededParts()
        for key in reversed(keys):
            need = NeededParts(keys={key: need})
        rows, below = timeline.checkpoints(self.run).filter(namespace=last.namespace).reverse(), last.number + 1
        while chunk := list(rows.filter(number__lt=below)[:CHUNK]):
            named_parts.preload([self.read(row.state) for row in chunk], need)
            yield from chunk
            below = chunk[-1].number

    def _edits(self, row: Checkpoint) -> Iterator[tuple[Run, str, str]]:
        """A fork's own fork point can be forked again, so one checkpoint may hold the edits of several."""
        while row.unedited and row.run.parent:
            source = timeline.checkpoint(row.run.parent, row.number)
            yield row.run, row.state, source.state
            row = source

    def _handed_over_by(self, first: Checkpoint, state: Value, keys: list[str]) -> Checkpoint | None:
        """The checkpoint around a subgraph, if the subgraph began with that very state, in every key that it has."""
        if not first.enclosing or first.kind != "langgraph":
            return None
        around = timeline.checkpoints(self.run).filter(namespace=first.enclosing[-1], number__lt=first.number).last()
        if around is None or around.sends or around.kind != "langgraph":
            return None
        outer = self.read(around.state)
        shared = [(value, outer.get(key)) for key, value in state.entries() if outer.get(key)]
        is_handed = all(is_same(*pair) for pair in shared) and is_same(part_at(outer, keys), part_at(state, keys))
        return around if is_handed else None
