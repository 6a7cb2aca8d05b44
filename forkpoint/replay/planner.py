"""Chooses between the recording, a stub, a person and a live call."""

from __future__ import annotations

from typing import Any

from forkpoint.cached_attribute import cached_property
from forkpoint.errors import RestoreError
from forkpoint.recording.context import here
from forkpoint.recording.requests import UNKNOWN_CODE, CallRequest, is_from_another_python, is_same_code
from forkpoint.recording.steps import Task
from forkpoint.replay import hosted_tools, imported_calls, message_ids, skipped_nodes
from forkpoint.replay.call_matcher import CallMatcher
from forkpoint.replay.call_modes import CallModes
from forkpoint.replay.call_plan import CallPlan, RecordedQuestion
from forkpoint.replay.lineage import Lineage
from forkpoint.replay.recorded_calls import RecordedCalls
from forkpoint.replay.staleness import StalenessCheck
from forkpoint.store.calls import CallKey, CallKind, CallRecord, CallSummary
from forkpoint.store.checkpoints import SubgraphCall
from forkpoint.store.plain_records import replace
from forkpoint.store.protocols import Reader
from forkpoint.store.run_options import EditedResult
from forkpoint.store.runs import RunRecord
from forkpoint.text import storable

NEW = "The recording has no such call."
_GUARDED = "This run was started to ask before each call that can change something."
_CHANGED = "This tool's code has changed since the same call was recorded."
_UNKNOWN = "Forkpoint cannot see this MCP tool's definition, so it cannot tell whether the tool has changed."
_SHARED = (
    "While the recorded call ran, {} changed, and Forkpoint cannot tell whether this call or other work in the program"
    " did that. The recorded result comes without that change."
)
_STALE = "The same call was recorded, but the tool also reads state or settings that differ now: {}."
_FAILED = "The same call failed when it was recorded. It may have done a part of its work then."
_OWN_EFFECTS = (
    "The same call was recorded, and it ran an agent or a graph. To try today's code there, the tool must run again,"
    " which may repeat its own effects. The calls inside it are still reused."
)
_NOT_ENTERED = "{} may have effects of its own, so it was reused whole. The agent or graph inside it did not run."
_HOSTED = (
    "This request offers the model a remote MCP server, whose tools the provider calls itself. They may act again."
)
_OTHER_SENDER = "The same request was recorded, but with another token or cookie."
_NOT_WHOLE = "The same call was recorded, but its result cannot be restored."
_OTHER_FILES = "The same call was recorded, but it may read files that are different in this fork: {}."
_UNREAD = "A call like it was recorded, but Forkpoint cannot compare {}."
_NEW_CODE = "The code of {} has changed, so it ran. The recording answered the calls inside it."
_TRIED = "The model was not asked again. Its reply is the one that was chosen from a try of this prompt."
_MOVED = "{} was given the recorded result of a call that differs only by a uuid, the time or the machine."

_REUSING = ("reuse", "guarded", "strict")


class Planner:
    def __init__(self, reader: Reader, run: RunRecord, lineage: Lineage, recording: RecordedCalls) -> None:
        self._reader, self._codec, self._run, self._options = reader, reader.codec, run, run.replay
        self.recording, self._lock = recording, recording.lock
        self.matcher, self.modes = CallMatcher(reader, recording, lineage, run.replay.from_file), CallModes(reader, run)
        self._staleness = StalenessCheck(reader, run, lineage)

    def plan(
        self, task: Task, request: CallRequest, key: CallKey, match: str, slots: list[SubgraphCall], is_held: bool
    ) -> CallPlan:
        """It takes the recorded call that it names. `slots` are the graphs that the task must get back into."""
        mode, answer = self.modes.of(request), self._options.answer
        if (
            not request.is_reusable
            or any(str(key) in slot.calls for slot in slots)
            or (answer and match in answer.around)
        ):
            return self._entering(request, match, mode)
        with self._lock:
            found = self._candidates(task, request, key, match, mode) if answer or mode in _REUSING else []
            if all(entry.match != match for entry in found) and _leads_into(request, slots):
                return self._entering(request, match, mode)
            if found and (fixed := self._for_the_answer(task, found[0], request)):
                return fixed
            if isinstance(mode, dict):
                return CallPlan(stub=(mode["stub"],), is_fixed=True)
            if mode in ("live", "ask"):
                return CallPlan(asks=mode == "ask")
            entry = self._usable(found, mode, is_held)
            if entry and request.unread and not self._options.is_test:
                doubted = self._doubted(_UNREAD.format(request.unread), self._reader.call(entry.id))
                return self._allowed(doubted, request, mode)
            plan = self._reusing(task, entry, request, mode) if entry else self._unrecorded(found, request, mode)
            if (
                entry
                and plan.recorded
                and self._options.from_file
                and entry.match != match
                and not entry.key.asks_as(key)
            ):
                plan = replace(plan, note=plan.note or _MOVED.format(request.name))
            return self._allowed(plan, request, mode)

    def with_hosted_tools(self, plan: CallPlan, request: CallRequest, match: str) -> CallPlan:
        """A model's call that can change the world is made only with permission, as a tool's is."""
        if plan.recorded or plan.stub or plan.doubt or self._run.forked_at is None or not hosted_tools.can_act(request):
            return plan
        mode, names = self._options.chosen_for(request.names) or self._options.tools, [storable(request.name)]
        if mode == "live" or (mode != "strict" and self._reader.is_allowed(self._run.agent, names)):
            return plan
        with self._lock:
            same = next((it for it in self.recording.identical(match) if it.status == "finished"), None)
        nearest = same.id if same and not plan.is_last else None
        return replace(plan, doubt=_HOSTED, nearest=nearest, can_be_allowed=mode == "guarded", is_fixed=False)

    @cached_property
    def _parent_saw_world(self) -> bool:
        """If not, its recording has only the calls of chat models and tools."""
        return self._run.parent is None or self._reader.sees_world(self._run.parent)

    def chosen(self, task: Task, call: int, request: CallRequest) -> CallPlan:
        """Answers with the recorded call that a person chose."""
        with self._lock:
            recorded = self._reader.call(call)
            plan = self._taken(recorded, self._staleness.check(task, recorded, request).new_ids)
        who = "A rule" if self._options.is_unattended else "A person"
        return replace(plan, note=f"{who} chose the recorded result of {recorded.gist}, so nothing ran.")

    def for_the_edited_prompt(self) -> CallPlan:
        """A try sends it. A fork that goes on from a try gets that try's reply."""
        answer, prompt = self._options.answer, self._options.prompt
        assert answer and prompt
        if prompt.is_try:
            return CallPlan(is_fixed=True, is_last=True)
        with self._lock:
            return replace(
                self._taken(_answered(self._reader.call(answer.call), answer), {}), is_fixed=True, note=_TRIED
            )

    def _unrecorded(self, found: list[CallSummary], request: CallRequest, mode: str) -> CallPlan:
        """`found` are the same calls, none of which can answer it."""
        if self._options.is_strict and self._options.allow_network and request.is_plain_code:
            return CallPlan()
        if request.kind in (CallKind.RETRIEVER, CallKind.EMBEDDING) and not self._parent_saw_world:
            return CallPlan(may_connect=mode != "strict")
        if not request.may_write and (mode != "strict" or not request.kind.policy.has_effects):
            return CallPlan(doubt=NEW if mode == "strict" else "")
        if request.kind.policy.is_tool and self._reader.is_imported_call(
            self._run.family, imported_calls.key_of(self._codec, request.name, request.content)
        ):
            return CallPlan(doubt=imported_calls.REPEATED)
        if mode == "reuse":
            return CallPlan()
        failed = next((it for it in found if it.status == "failed" and it.source != "stub"), None)
        nearest = failed or self.matcher.closest(request)
        recorded = self._reader.call(nearest.id) if nearest else None
        if recorded and not failed and not self._options.is_strict and self._only_retrieved(recorded):
            return CallPlan(may_connect=False, is_guarded=True)
        return self._doubted(_FAILED if failed else NEW if self._run.parent else _GUARDED, recorded)

    def _only_retrieved(self, recorded: CallRecord) -> bool:
        kinds = self.recording.kinds_inside(recorded.original)
        return recorded.only_delegated and bool(kinds) and kinds <= {CallKind.RETRIEVER, CallKind.EMBEDDING}

    def _doubted(self, doubt: str, nearest: CallRecord | None) -> CallPlan:
        return CallPlan(doubt=doubt, nearest=nearest.id if nearest and nearest.is_whole else None)

    def _allowed(self, plan: CallPlan, request: CallRequest, mode: str) -> CallPlan:
        """Lifts a doubt about a tool that needs no permission, or has it for good."""
        if not request.kind.policy.has_effects or not (plan.doubt or plan.is_guarded):
            return plan
        if request.touches_only_state and plan.doubt != _OWN_EFFECTS:
            plan = CallPlan(may_connect=False, is_guarded=True)
        names = [storable(name) for name in request.names] if mode == "guarded" else []
        if names and self._reader.is_allowed(self._run.agent, names):
            return CallPlan()
        return replace(plan, can_be_allowed=bool(names), is_guarded=plan.is_guarded and mode != "reuse")

    def ran_commands(self, call: int | None) -> bool:
        """Whether that recorded call did."""
        return call is not None and CallKind.COMMAND in self.recording.kinds_inside(self._reader.call(call).original)

    def drop(self, plan: CallPlan) -> None:
        if plan.recorded:
            with self._lock:
                self.recording.give_back(plan.recorded.original)

    def _entering(self, request: CallRequest, match: str, mode: Any) -> CallPlan:
        """The call is made for the sake of what is inside it."""
        if self._options.is_test:
            with self._lock:
                if entry := next(iter(self.recording.identical(match)), None) or self.matcher.nearest(request):
                    self.recording.use(entry.original, is_whole=False)
        is_guarded = request.is_reusable and mode not in ("live", "reuse") and not self._options.is_test
        return self._allowed(CallPlan(may_connect=False, is_guarded=is_guarded), request, mode)

    def _candidates(self, task: Task, request: CallRequest, key: CallKey, match: str, mode: Any) -> list[CallSummary]:
        found = self.recording.identical(match)
        if (
            self._options.is_test
            and request.kind.policy.has_effects
            and (self._run.policy.holds([*request.names, *request.held_by]) or not found)
        ):
            found = self.matcher.by_key(request, key) or found
        if not found and request.kind.policy.is_prompt:
            found = [it for it in self.matcher.by_key(request, key) if self._was_changed_alike(it)]
        found = found or self.matcher.alike(request, mode == "strict")
        # Of identical calls that run side by side, each gets its own.
        return sorted(
            found, key=lambda it: (self.recording.rank(it)[:2], not it.key.asks_as(key), it.path != task.path)
        )

    def _was_changed_alike(self, entry: CallSummary) -> bool:
        """For a call that the agent asked just so. Its run may have edited that prompt, or only later ones."""
        answer = self._options.answer
        if answer and entry.run == answer.run and entry.id <= answer.call:
            return True
        return self._reader.run(entry.run).overrides == self._run.overrides

    def _usable(self, found: list[CallSummary], mode: str, is_held: bool) -> CallSummary | None:
        """To approve a held call is to want it made, so what stood in for it before will not do.

        Under `guarded`, a failure that a later try made good is given again, so that the fork takes the same way.
        """
        found = [it for it in found if not (it.source == "stub" and is_held and not self._options.is_test)]
        finished = [it for it in found if it.status == "finished"]
        was_retried = mode == "guarded" and any(it.run == found[0].run for it in finished)
        return next(iter(found if mode == "strict" or was_retried else finished), None)

    def _for_the_answer(self, task: Task, entry: CallSummary, request: CallRequest) -> CallPlan | None:
        """The edited result, and on the way to it the recorded ones, whatever else was chosen."""
        answer = self._options.answer
        if answer is None or not (
            entry.original == answer.original or (entry.run == answer.run and entry.id < answer.call)
        ):
            return None
        recorded = self._reader.call(entry.id)
        if entry.original == answer.original and answer.is_json:
            self.recording.use(entry.original)
            return CallPlan(recorded, stub=(self._codec.decode(answer.result),), is_fixed=True)
        if entry.original == answer.original:
            recorded = _answered(recorded, answer)
        return replace(self._taken(recorded, self._staleness.check(task, recorded, request).new_ids), is_fixed=True)

    def _reusing(self, task: Task, entry: CallSummary, request: CallRequest, mode: str) -> CallPlan:
        recorded, is_test, note = self._reader.call(entry.id), self._options.is_test, ""
        if not (is_test or self._options.from_file) and self._staleness.has_other_sender(recorded, request):
            is_free = mode == "reuse" or not (request.may_write or mode == "strict")
            return CallPlan() if is_free else self._doubted(_OTHER_SENDER, recorded)
        has_changed = recorded.source != "stub" and not is_same_code(recorded.code, request.tool.code)
        if has_changed and self._can_try_new_code(recorded, request):
            self.recording.use(recorded.original, is_whole=False)
            return CallPlan(may_connect=False, is_guarded=True, note=_NEW_CODE.format(request.name))
        if has_changed and mode == "strict":
            is_unsure = is_test and is_from_another_python(recorded.code)
            note = request.name + (skipped_nodes.OTHER_PYTHON if is_unsure else skipped_nodes.CHANGED_TOOL)
        if has_changed and mode != "strict":
            is_unknown = any(code.startswith(UNKNOWN_CODE) for code in (recorded.code, request.tool.code))
            return self._doubted(_UNKNOWN if is_unknown else _CHANGED, recorded)
        if self._ran_graph(recorded):
            is_harmless = recorded.only_delegated and not has_changed
            is_harmless |= recorded.ran_graph is None and request.touches_only_state and not self._options.is_strict
            if is_harmless and (recorded.source == "live" or not self._options.is_strict):
                self.recording.use(recorded.original, is_whole=False)
                return CallPlan(may_connect=False, is_guarded=True)
            if not self._options.is_strict:
                return self._doubted(_OWN_EFFECTS, recorded)
            note = _NOT_ENTERED.format(request.name)
        freshness = self._staleness.check(task, recorded, request)
        is_unsure = bool(freshness.differing) or recorded.reads is None
        if request.touches_only_state and is_unsure and recorded.source != "stub" and not note:
            self.recording.use(recorded.original)
            return CallPlan(may_connect=False, is_guarded=True)
        if freshness.differing and not is_test:
            return self._doubted(_STALE.format(", ".join(freshness.differing[:10])), recorded)
        if request.kind.policy.is_tool and not is_test and (shared := self._staleness.shared_variables(recorded)):
            return self._doubted(_SHARED.format(", ".join(shared[:10])), recorded)
        changed = self._changed_files(recorded, request)
        if changed and request.kind is CallKind.RETRIEVER:  # a search changes nothing, so nobody is asked
            return self._restored(recorded, request, freshness.new_ids, note) if mode == "strict" else CallPlan()
        if changed:
            return self._doubted(_OTHER_FILES.format(", ".join(changed[:10])), recorded)
        return self._restored(recorded, request, freshness.new_ids, note)

    def _changed_files(self, recorded: CallRecord, request: CallRequest) -> list[str]:
        if (
            self._options.is_test
            or recorded.source == "stub"
            or not (recorded.given or request.given or recorded.reads)
        ):
            return []
        runs_commands = CallKind.COMMAND in (recorded.kind, *self.recording.kinds_inside(recorded.original))
        changed = self._staleness.changed_files(recorded, request, runs_commands)
        return changed if changed and self._parent_saw_world else []

    def _can_try_new_code(self, recorded: CallRecord, request: CallRequest) -> bool:
        """Whether a tool can run with nothing repeated: all that it did to the world is in the calls inside it."""
        is_unknown = any(code.startswith(UNKNOWN_CODE) for code in (recorded.code, request.tool.code))
        if is_unknown or not recorded.only_delegated or recorded.ran_graph:
            return False
        made_calls = bool(self.recording.kinds_inside(recorded.original))
        is_tested = self._options.is_test or (self._options.from_file and self._options.tools == "strict")
        return made_calls or (is_tested and recorded.source != "stub" and recorded.original == recorded.id)

    def _restored(self, recorded: CallRecord, request: CallRequest, new_ids: dict[str, str], note: str) -> CallPlan:
        policy = request.kind.policy
        breaks_off = request.is_plain_code and recorded.status == "failed"  # as it did then
        if not (recorded.is_whole or breaks_off or (self._options.is_test and policy.follows_caller)):
            mode = self._options.mode(request.kind, request.names)
            is_free = not (request.may_write or policy.is_prompt or mode == "strict")
            return CallPlan(doubt="" if is_free else _NOT_WHOLE)
        try:
            plan = self._taken(recorded, new_ids)
        except RestoreError as error:
            return CallPlan(doubt=f"{_NOT_WHOLE} {error}")
        questions = self._questions(recorded.original) if policy.is_tool else []
        return replace(plan, note=note, is_fixed=self._options.is_test, questions=questions)

    def _questions(self, original: int) -> list[RecordedQuestion]:
        inside = [it for it in self._reader.decided_inside(original) if it.kind not in ("in_doubt", "unrecorded")]
        if not inside:
            return []
        call = self._reader.call(original)
        return [
            RecordedQuestion(it, it.task == call.task and it.inside[-1] == f"{call.task} {call.key}") for it in inside
        ]

    def _ran_graph(self, recorded: CallRecord) -> bool:
        """Where that was not noted, the calls that it made from other tasks show it."""
        if recorded.source == "stub" or recorded.ran_graph is not None:
            return recorded.source != "stub" and bool(recorded.ran_graph)
        return bool(recorded.code and self._reader.has_inner_steps(recorded.original))

    def _taken(self, recorded: CallRecord, new_ids: dict[str, str]) -> CallPlan:
        result, writes = (self._codec.decode(cell) if cell else None for cell in (recorded.result, recorded.writes))
        self.recording.use(recorded.original)
        if new_ids := {old: new for old, new in new_ids.items() if old != new}:
            result, writes = message_ids.renewed([result, writes], new_ids)
        return CallPlan(recorded, result, writes=writes)


def _answered(recorded: CallRecord, answer: EditedResult) -> CallRecord:
    return replace(
        recorded, source="stub", status="finished", result=answer.result, raised=None, error="", is_whole=True
    )


def _leads_into(request: CallRequest, slots: list[SubgraphCall]) -> bool:
    """A uuid in its arguments gives the call around the fork point another key."""
    names = [*(call.name for call in here().calls), request.name]
    return not request.is_exact and any(slot.call_names[: len(names)] == names for slot in slots)
