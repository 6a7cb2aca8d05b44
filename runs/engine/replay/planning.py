"""Chooses between the recording, a stub, a person and a live call."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import RestoreError
from ..importing import effects
from ..recording.activity import CALLS, Task
from ..recording.database import Row
from ..recording.journal import Recorded, name_in
from ..recording.marks import Slot
from ..recording.recorder import Recorder
from ..recording.requests import Request
from . import code, ids
from .lineage import Lineage
from .matching import Matcher
from .recording import Entry, Recording

NEW = "The recording has no such call."
_CHANGED = "This tool's code has changed since the same call was recorded."
_OTHER_STATE = "The same call was recorded, but the tool also reads state or settings that differ now."
_NOT_WHOLE = "The same call was recorded, but its result cannot be restored."

_QUESTIONS = """
select approval.*,
       approval.task = call.task
       and approval.inside[cardinality(approval.inside)] = call.task || ' ' || call.key as is_own
from runs_call as call join runs_approval as approval on approval.run_id = call.run_id
where call.id = %s and call.task || ' ' || call.key = any(approval.inside) and approval.status = 'decided'
  and approval.kind not in ('in_doubt', 'unrecorded')
order by approval.decided_at, approval.position
"""


@dataclass(frozen=True)
class Plan:
    """With neither `recorded` nor `stub`, the call is made."""

    recorded: Recorded | None = None
    result: Any = None  # the recorded one, fitted to this call
    stub: tuple[Any, ...] = ()  # one value, as JSON
    doubt: str = ""  # why a person must allow the call
    asks: bool = False  # the user chose to be asked
    questions: list[Row] = field(default_factory=list)  # what people decided inside the recorded call
    is_fixed: bool = False  # nobody is to be asked about it
    may_connect: bool = True


class Planner:
    def __init__(self, recorder: Recorder, lineage: Lineage, recording: Recording) -> None:
        self._database, self._choices, self._held = recorder.database, recorder.run.replay, recorder.run.policy.tools
        self._recording, self._lock = recording, recording.lock
        self.matcher = Matcher(self._database, recording, lineage)
        self._family = recorder.run.family

    def plan(self, task: Task, request: Request, key: str, match: str, slots: list[Slot], is_held: bool) -> Plan:
        """It takes the recorded call that it names. `slots` are the graphs that the task must get back into."""
        mode, answer = self._choices.mode(request.kind, request.name), self._choices.answer
        if not request.is_reusable or any(key in slot.calls for slot in slots) or (answer and match in answer.around):
            return self._entering(request, match)
        with self._lock:
            found = self._candidates(task, request, key, match, mode) if answer or mode in ("reuse", "strict") else []
            if all(entry.match != match for entry in found) and _leads_into(request, slots):
                return self._entering(request, match)
            if found and (fixed := self._for_the_answer(found[0], request)):
                return fixed
            if isinstance(mode, dict):
                return Plan(stub=(mode["stub"],), is_fixed=True)
            if mode in ("live", "ask"):
                return Plan(asks=mode == "ask")
            usable = [it for it in found if self._is_usable(it, mode, is_held)]
            return self._reusing(usable[0], request, mode) if usable else Plan(doubt=self._doubt(request, mode))

    def _doubt(self, request: Request, mode: str) -> str:
        """About a call that the recording cannot answer."""
        if request.kind == "tool" and effects.was_made(self._database, self._family, request.name, request.content):
            return effects.REPEATED
        return NEW if mode == "strict" else ""

    def drop(self, plan: Plan) -> None:
        if plan.recorded:
            with self._lock:
                self._recording.give_back(plan.recorded.original)

    def _entering(self, request: Request, match: str) -> Plan:
        """The call is made for the sake of what is inside it."""
        if self._choices.is_test:
            with self._lock:
                if entry := next(iter(self._recording.identical(match)), None) or self.matcher.nearest(request):
                    self._recording.use(entry.original, is_whole=False)
        return Plan(may_connect=False)

    def _candidates(self, task: Task, request: Request, key: str, match: str, mode: Any) -> list[Entry]:
        found = self._recording.identical(match)
        if self._choices.is_test and request.kind == "tool" and (request.name in self._held or not found):
            found = self.matcher.by_key(request, key) or found
        found = found or self.matcher.alike(request, mode == "strict")
        # Of identical calls that run side by side, each gets its own.
        return sorted(found, key=lambda it: (it.rank[:2], _asked(it.key) != _asked(key), it.path != task.path))

    def _is_usable(self, entry: Entry, mode: str, is_held: bool) -> bool:
        """To approve a held call is to want it made, so what stood in for it before will not do."""
        if entry.source == "stub" and is_held and not self._choices.is_test:
            return False
        return mode == "strict" or entry.status == "finished"

    def _for_the_answer(self, entry: Entry, request: Request) -> Plan | None:
        """The edited result, and on the way to it the recorded ones, whatever else was chosen."""
        answer = self._choices.answer
        if answer is None or not (
            entry.original == answer.original or (entry.run == answer.run and entry.id < answer.call)
        ):
            return None
        recorded = self._read(entry)
        if entry.original == answer.original and answer.is_json:
            self._recording.use(entry.original)
            return Plan(recorded, stub=(self._database.decode(answer.result),), is_fixed=True)
        if entry.original == answer.original:
            recorded = replace(recorded, source="stub", status="finished", result=answer.result, raised=None, error="")
        return replace(self._taken(recorded, self.matcher.new_ids(entry, recorded, request) or {}), is_fixed=True)

    def _reusing(self, entry: Entry, request: Request, mode: str) -> Plan:
        recorded, is_test = self._read(entry), self._choices.is_test
        if mode == "reuse" and recorded.source != "stub" and recorded.code != code.digest_of(request.tool):
            return Plan(doubt=_CHANGED)
        new_ids = self.matcher.new_ids(entry, recorded, request)
        if new_ids is None and not is_test:
            return Plan(doubt=_OTHER_STATE)
        try:
            plan = self._taken(recorded, new_ids or {}) if recorded.is_whole else None
        except RestoreError as error:
            return Plan(doubt=f"{_NOT_WHOLE} {error}")
        if plan is None or is_test or request.kind == "model":
            return replace(plan, is_fixed=is_test) if plan else Plan(doubt=_NOT_WHOLE)
        return replace(plan, questions=self._database.rows(_QUESTIONS, recorded.original))

    def _taken(self, recorded: Recorded, new_ids: dict[str, str]) -> Plan:
        result = recorded.result and self._database.decode(recorded.result)
        self._recording.use(recorded.original)
        return Plan(recorded, ids.renewed(result, new_ids) if new_ids else result)

    def _read(self, entry: Entry) -> Recorded:
        return Recorded.of(self._database.rows("select * from runs_call where id = %s", entry.id)[0])


def _asked(key: str) -> str:
    return key.rpartition(" ")[0]


def _leads_into(request: Request, slots: list[Slot]) -> bool:
    """A uuid in its arguments gives the call around the fork point another key."""
    names = [*map(name_in, CALLS.get()), request.name]
    return not request.is_exact and any([*map(name_in, slot.calls[: len(names)])] == names for slot in slots)
