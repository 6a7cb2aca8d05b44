"""What a recorded step did besides changing the state, and a test's did not: a call, a question or a Store's write."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from forkpoint.recording.volatile_values import BY_NATURE
from forkpoint.replay.departures import Departure
from forkpoint.replay.recorded_calls import RecordedCalls
from forkpoint.replay.recorded_questions import RecordedQuestions
from forkpoint.store.approvals import ApprovalRecord
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord, Span, TimelineRow
from forkpoint.text import one_line
from forkpoint.values.diff import ValueChange


class OmissionCheck:
    def __init__(self, reader: Reader, run: RunRecord, recording: RecordedCalls, questions: RecordedQuestions) -> None:
        self._questions = questions
        self._reader, self._codec, self._run, self._recording = reader, reader.codec, run, recording

    def before(
        self,
        recorded: TimelineRow,
        start: TimelineRow | None,
        own: TimelineRow,
        difference: Callable[[str, str], ValueChange | None],
    ) -> Departure | None:
        """For the top-level step from the recorded `start`, which is None if the replay began inside that step."""
        with self._recording.lock:
            unused = self._recording.unused_writes()
        first = start.number if start else recorded.number
        if call := next((it for it in unused if first <= it.head < recorded.number and it.run == recorded.run), None):
            return Departure(f"The recording calls {call.gist}, and this step does not.")
        if asked := self._questions.left_out(first, recorded.number, self._recording.passed_over):
            return self.of_question(asked)
        if start is None or not (recorded.store_mark or own.store_mark):
            return None
        last = self._reader.last_top_row([Span(self._run.id, 0, own.number - 1)])
        since = last.store_mark if last else None
        then, now = (
            self._written(recorded.run, start.store_mark, recorded),
            self._written(self._run.id, since, own),
        )
        change = difference(then, now)
        return Departure("It writes something else to the Store.", change) if change else None

    def of_question(self, asked: ApprovalRecord) -> Departure:
        shown = one_line(json.dumps(self._codec.read(asked.value).json(), ensure_ascii=False), 200)
        what = f"for a decision on {asked.tool}" if asked.tool else shown
        return Departure(f"The recording asks a person {what}, and this step does not.")

    def _written(self, run: str, since: int | None, row: TimelineRow) -> str:
        """A cell: the last value of each place. They go by namespace, since a key may be a new uuid."""
        last = {it.place: it.value for it in self._reader.store_writes(run, since or 0, row.store_mark or 0)}
        by_namespace: dict[str, list[Any]] = {}
        for place, value in last.items():
            *namespace, key = json.loads(place)
            item = {"key": key, "value": value and self._codec.read(value).json()}
            by_namespace.setdefault(".".join(map(str, namespace)), []).append(item)
        for items in by_namespace.values():  # branches write in any order
            items.sort(key=lambda item: BY_NATURE.sub("", json.dumps(item)))
        return self._codec.encoder().view(by_namespace)
