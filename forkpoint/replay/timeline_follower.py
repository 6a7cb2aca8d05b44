"""Follows a strict replay along its parent's timeline, and marks the first place where it leaves that."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from forkpoint import pointers
from forkpoint.replay.departures import Departure
from forkpoint.replay.lineage import Lineage
from forkpoint.replay.omitted_effects import OmissionCheck
from forkpoint.replay.recorded_calls import RecordedCalls
from forkpoint.replay.recorded_questions import RecordedQuestions
from forkpoint.store.protocols import Reader, Writer
from forkpoint.store.runs import RunFacts, Span, TimelineRow
from forkpoint.text import storable
from forkpoint.values.cells import Cells
from forkpoint.values.comparison import ValueComparer
from forkpoint.values.diff import ValueChange
from forkpoint.values.stored_value import Value

LONGEST_VALUE = 20_000


class TimelineFollower:
    """Finds each new row in the parent's timeline.

    Steps that run side by side may end in any order, so a row is sought among all those of its top-level step.
    """

    def __init__(
        self,
        reader: Reader,
        writer: Writer,
        lineage: Lineage,
        recording: RecordedCalls,
        stop: Callable[[str], NoReturn],
    ) -> None:
        self._reader, self._writer, self._run, self._stop = reader, writer, writer.run, stop
        self._lock = threading.RLock()
        self._cells, self._likeness = Cells(reader.codec.blobs.fetch), ValueComparer(self._agree)
        self._parent = self._run  # until it is read
        self._pending: list[TimelineRow] = []
        self._read_to = self._run.forked_at or 0
        self._at: dict[str, TimelineRow] = {}  # the recorded row that each of the replay's scopes stands at
        self._edits: set[str] = set()
        self.questions = RecordedQuestions(reader, self._run)
        self._lineage, self._omissions = lineage, OmissionCheck(reader, self._run, recording, self.questions)
        self._last: TimelineRow | None = None  # the recorded row that was compared last
        self._is_catching_up = False
        self.has_left = False
        self._has_arrived = self._is_at_the_end = False
        if self._run.replay.is_strict:
            self._catch_up()

    def reach(self, number: int) -> None:
        """Call it inside the commit of one of the replay's rows."""
        rows = self._reader.timeline([Span(self._run.id, number, number)]) if self._run.replay.is_strict else []
        if rows and (departure := self._follow(rows[0])):
            self._mark(number, departure)

    def stop_if_due(self) -> None:
        if self._run.replay.is_test and (self.has_left or self._has_arrived):
            self._stop("The replay stopped where it left the recording." if self.has_left else "")

    def reach_awaited(self) -> None:
        """The test asks one of the questions that its recording ends by waiting for."""
        self._is_at_the_end, self._has_arrived = True, not self.questions.awaited()
        self.stop_if_due()

    def finish_asking(self, number: int) -> None:
        """The graph has asked all that it will in the step after that checkpoint."""
        if self._is_at_the_end:
            self.leave(number, self._omissions.of_question(self.questions.awaited()[0]))

    def leave(self, number: int, departure: Departure) -> None:
        """For a difference within the step after that checkpoint."""
        if self._run.replay.is_strict:
            with self._writer.commit():
                self._mark(number, departure, is_within=True)
            self.stop_if_due()

    def end(self, number: int, output: str | None, error: str | None) -> None:
        if not self._run.replay.is_strict or self.has_left:
            return
        self._read()
        parent, is_last = self._parent, not any(row.namespace == "" for row in self._pending)
        if error is not None:
            if not (is_last and parent.error and self._agree(parent.error, error)):
                self._mark(number, Departure(f"It failed, and the recording did not fail in that way. {error}"), True)
        elif is_last and parent.output and output and (change := self.difference(parent.output, output)):
            self._mark(number, Departure("The output differs.", change))

    def counterpart(self, namespace: str) -> TimelineRow | None:
        return self._at.get(namespace)

    def difference(self, recorded: str, now: str) -> ValueChange | None:
        """The first, leaving out the fork's own edits and what the user said to ignore."""
        found = self._likeness.differences(Value.parse(recorded, self._cells), Value.parse(now, self._cells))
        return next((it for it in found if _name_of(it) not in self._edits and not self._is_ignored(it)), None)

    def _catch_up(self) -> None:
        """A new process follows the rows so far again, to know where the replay stands."""
        own = self._reader.timeline([Span(self._run.id, 0, self._run.head or 0)])
        self._is_catching_up = True
        self._read()
        if own and own[0].unedited:
            first, recorded = own.pop(0), self._pending.pop(0)
            before, after = (Value.parse(it.state, self._cells) for it in (recorded, first))
            edits = ValueComparer().differences(before, after)
            self._edits, self._at[first.namespace] = set(map(_name_of, edits)), recorded
        for row in own:
            self._follow(row)
        self._is_catching_up = False
        self.has_left = self._run.has_departed

    def _read(self) -> None:
        parent = self._parent = self._reader.run(str(self._run.parent))
        spans = [span._replace(first=max(span.first, self._read_to)) for span in parent.spans(parent.head or 0)]
        rows = self._reader.timeline(spans)
        self._pending += rows
        self._read_to = rows[-1].number + 1 if rows else self._read_to

    def _follow(self, row: TimelineRow) -> Departure | None:
        with self._lock:
            fitting = self._fitting(row)
            if not fitting:
                self._at.pop(row.namespace, None)
                return self._beyond(row)
            tried = [] if self.has_left else fitting
            recorded = next((it for it in tried if self._compared(it, row) is None), None)
            departure = self._compared(fitting[0], row) if tried and recorded is None else None
            if recorded and not row.namespace and self._run.replay.is_test and not self._is_catching_up:
                departure = self._omissions.before(recorded, self._at.get(""), row, self.difference)
            self._take(recorded or fitting[0], row)
            self._last = None
            return departure

    def _fitting(self, row: TimelineRow) -> list[TimelineRow]:
        """The likeliest first."""
        if not any(it.namespace == "" for it in self._pending):
            self._read()
        end = next((at for at, it in enumerate(self._pending) if it.namespace == ""), len(self._pending))
        if row.namespace == "":
            return self._pending[end : end + 1]
        own = self._at.get(row.namespace, row).namespace
        same_scope = (it for it in self._pending[:end] if it.scope == row.scope)
        return sorted(same_scope, key=lambda it: it.namespace != own)

    def _take(self, recorded: TimelineRow, row: TimelineRow) -> None:
        at = self._pending.index(recorded)
        del self._pending[at if row.namespace else 0 : at + 1]  # what is left of the step was inside reused calls
        self._at[row.namespace], until = recorded, self._run.replay.until
        if until is not None:
            self._has_arrived |= recorded.number == until or (not row.namespace and recorded.number > until)

    def _beyond(self, row: TimelineRow) -> Departure | None:
        is_cut_short = self._parent.status not in ("finished", "failed")
        if is_cut_short and self._run.replay.is_test and (awaited := self.questions.awaited()):
            return self._omissions.of_question(awaited[0])
        if is_cut_short and self._run.replay.is_test and not any(it.namespace == "" for it in self._pending):
            self._has_arrived = True
            return None
        failure = (
            f" The recording failed here: {self._parent.error}" if self._parent.error and not self._pending else ""
        )
        return Departure(f"The recording has no step {_names(row.ran)} here.{failure}")

    def _compared(self, recorded: TimelineRow, row: TimelineRow) -> Departure | None:
        self._last = recorded
        if sorted(recorded.ran) != sorted(row.ran):
            return Departure(f"{_names(row.ran)} ran, where the recording has {_names(recorded.ran)}.")
        if change := self.difference(recorded.state, row.state):
            return Departure("The state differs.", change)
        if sorted(recorded.next) != sorted(row.next):
            return Departure(f"{_names(row.next)} is next, where the recording has {_names(recorded.next)}.")
        return None

    def _agree(self, old: Any, new: Any) -> bool:
        """Within a step, the recording's value is from before its next row."""
        row = self._last or next(iter(self._pending), None) or self._at.get("")
        return bool(row and self._lineage.then(row.run, row.created_at, any_day=True).is_alike(old, new))

    def _is_ignored(self, change: ValueChange) -> bool:
        patterns = map(pointers.split, self._run.replay.ignore)
        return any(
            len(keys) <= len(change.path)
            and all(key in ("*", part) for key, part in zip(keys, change.path, strict=False))
            for keys in patterns
        )

    def _mark(self, number: int, departure: Departure, is_within: bool = False) -> None:
        if self.has_left:
            return
        self.has_left, change = True, departure.change
        sides = {"recorded": change.old, "now": change.new} if change else {}
        stored = {
            "checkpoint": number,
            "is_within": is_within,
            "reason": storable(departure.reason)[:4000],
            "path": pointers.join(change.path) if change else None,
            **{name: _bounded(value.json()) for name, value in sides.items() if value},
        }
        self._writer.add_facts(RunFacts(departure=stored))


def _name_of(change: ValueChange) -> str:
    """An edited value is still the edit where a subgraph shows it under another parent."""
    return ascii([change.path[-1:], *(side and side.text for side in (change.old, change.new))])


def _names(nodes: list[str]) -> str:
    return ", ".join(dict.fromkeys(nodes)) or "nothing"


def _bounded(data: Any) -> Any:
    text = data if isinstance(data, str) else json.dumps(data)
    return data if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…"
