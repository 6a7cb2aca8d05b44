"""Decides how a call is answered: from the journal, from an ancestor's recording, by a person, or live."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from forkpoint.approvals.decisions import DECISIONS, GUARD, REUSE, ApprovalRequest, Decision
from forkpoint.approvals.holds import Holds
from forkpoint.recording.calls import NewCall, match_of
from forkpoint.recording.context import here, is_in_live_call
from forkpoint.recording.requests import Guard
from forkpoint.recording.steps import Task
from forkpoint.replay.call_plan import CallPlan, RecordedQuestion
from forkpoint.replay.departures import Departure
from forkpoint.replay.journal import Journal
from forkpoint.replay.planner import NEW, Planner
from forkpoint.replay.prompt_changes import PromptChanges
from forkpoint.replay.timeline_follower import TimelineFollower
from forkpoint.store.calls import CallKey, CallKind, CallRecord
from forkpoint.store.plain_records import replace
from forkpoint.store.protocols import Writer

_ABOUT_TO_ACT = (
    "The fork runs this tool's code, and answers the calls inside it from the recording. That code is now about to call"
    " {}, which may have an effect. Rejecting this stops the run."
)
_DECIDED_OTHERWISE = "A question inside the recorded call has another answer now, so the recorded result does not fit."


# Asks what was decided inside a recorded call, and says whether all of it is decided as before.
AskAgain = Callable[[Task, CallKey, list[RecordedQuestion]], bool]


class RejectedEffect(BaseException):
    """Stops a tool whose effect a person refused.

    Not an `Exception`, which the tool could catch before it went on to its next effect.
    """


@dataclass(frozen=True)
class PlannedCall(NewCall):
    """A call that has not begun, and how it is to be answered."""

    journalled: CallRecord | None = None
    plan: CallPlan = field(default_factory=CallPlan)
    is_held: bool = False
    doubts: list[CallRecord] = field(default_factory=list)
    decided: Decision | None = None  # a rejection or a response, which stands in for the call

    @property
    def needs_a_person(self) -> bool:
        plan = self.plan
        return bool(plan.questions or (not plan.is_fixed and (self.is_held or self.doubts or plan.doubt or plan.asks)))

    @property
    def is_live(self) -> bool:
        return not (self.journalled or self.decided or self.plan.recorded or self.plan.stub)


class CallResolver:
    def __init__(
        self,
        writer: Writer,
        journal: Journal,
        holds: Holds,
        follower: TimelineFollower,
        planner: Planner,
        prompts: PromptChanges,
        ask_again: AskAgain,
    ) -> None:
        self._codec, self._run, self._planner, self._prompts = writer.codec, writer.run, planner, prompts
        self._journal, self._holds, self._follower, self._ask_again = journal, holds, follower, ask_again

    def attempt(self, new: NewCall) -> PlannedCall:
        """Looks for an answer. It never waits."""
        new = self._prompts.changed(new)
        task, request, key, attempt = new.task, new.request, new.key, PlannedCall(**vars(new))
        is_repeat = self._run.replays_a_program and self._planner.recording.has_repeat(new.match, key)
        if not is_repeat and (journalled := self._journal.take(task, key, request.content, request.is_exact)):
            return replace(attempt, journalled=journalled)
        if self._prompts.is_edited(new):
            return self._with_plan(attempt, self._planner.for_the_edited_prompt())
        if request.kind.policy.is_prompt and self._prompts.is_part_of_the_try(new):
            return attempt
        if request.kind.policy.has_effects:
            doubts = self._journal.doubts(task, key, request.is_exact) if request.may_write else []
            if request.kind.policy.follows_caller and is_in_live_call():  # a person has had that made again
                doubts = [it for it in doubts if it.key != key or it.seconds is not None]
            is_held = self._run.policy.holds([request.name, *request.names, *request.held_by])
            attempt = replace(attempt, is_held=is_held, doubts=doubts)
        attempt = self._planned(attempt)
        if attempt.needs_a_person and not request.is_exact:
            key = self._holds.earlier_key(task, key, self._shown(attempt), lambda it: self._journal.knows(task, it))
        return replace(attempt, key=key)

    def cleared(self, attempt: PlannedCall) -> PlannedCall:
        """Blocks until each question about it is decided."""
        if not attempt.needs_a_person:
            return attempt
        plan, about = attempt.plan, attempt.request.tool.description
        if plan.doubt:
            self._follower.leave(attempt.task.scope.number, self._departure(attempt))
        if (attempt.is_held and not plan.is_fixed) or plan.asks:
            # Approving the recorded result does not approve a live call, so the two have different keys.
            key = f"{attempt.key} recorded" if plan.recorded else str(attempt.key)
            attempt = self._asked(attempt, "tool", key, f"{plan.doubt} {about}".strip())
            if self._run.replay.is_unattended and attempt.is_live and attempt.plan.doubt:
                attempt = self._asked(attempt, "unrecorded", str(attempt.key), attempt.plan.doubt)
        elif plan.doubt and not (plan.can_be_allowed and self._was_approved(attempt)):
            attempt = self._asked(attempt, "unrecorded", str(attempt.key), plan.doubt)
        if attempt.plan.questions and not self._ask_again(attempt.task, attempt.key, attempt.plan.questions):
            self._planner.drop(attempt.plan)
            attempt = replace(attempt, plan=CallPlan())
            if self._run.replay.is_unattended:
                attempt = self._asked(attempt, "unrecorded", f"{attempt.key} anew", _DECIDED_OTHERWISE)
        for earlier in attempt.doubts:
            if attempt.is_live:
                attempt = self._asked(
                    attempt, "in_doubt", f"{attempt.key} after {earlier.id}", _doubt(earlier, attempt.key)
                )
        return attempt

    @contextmanager
    def giving_back(self, attempt: PlannedCall) -> Iterator[None]:
        """A wait ends early when a call beside it interrupts. The step then runs again, and needs the recorded call."""
        try:
            yield
        except BaseException:
            self._planner.drop(attempt.plan)
            raise

    def note_live(self, attempt: PlannedCall) -> None:
        self._planner.modes.note_live(attempt.request)

    def guard(self, attempt: PlannedCall) -> Guard | None:
        """For a call that was entered without permission: asks before its own code has an effect."""
        is_unattended = self._run.replay.is_unattended
        if not attempt.plan.is_guarded or (attempt.is_held and not (self._run.replay.is_test or is_unattended)):
            return None

        def ask(what: str) -> None:
            form, task = GUARD if attempt.plan.can_be_allowed else "hold", here().task or attempt.task
            if self._run.replay.is_test:
                reason = f"{attempt.request.name} is about to call {what}, which cannot be replayed."
                self._follower.leave(task.scope.number, Departure(reason))
            if not is_unattended and self._holds.was_let_go(attempt.task, attempt.key):
                return
            about = _ABOUT_TO_ACT.format(what)
            asked = ApprovalRequest(
                "unrecorded", attempt.content, attempt.request.name, ("approve", "reject"), None, about, form
            )
            decided = self._holds.ask(task, asked, f"{attempt.key} effect")
            if decided.decision == "reject":
                raise RejectedEffect(decided.refusal(f"the call of {what} inside {attempt.request.name}"))

        return ask

    def _was_approved(self, attempt: PlannedCall) -> bool:
        return self._holds.was_approved(self._run.id, attempt.request.name, attempt.content, attempt.match)

    def _planned(self, attempt: PlannedCall) -> PlannedCall:
        if self._run.forked_at is None and self._run.replay.tools == "live":
            return attempt
        task, request = attempt.task, replace(attempt.request, content=attempt.content)
        slots = self._journal.slots_ahead(task) if request.kind in (CallKind.TOOL, CallKind.RETRIEVER) else []
        plan = self._planner.plan(task, request, attempt.key, attempt.match, slots, attempt.is_held)
        return self._with_plan(attempt, plan)

    def _with_plan(self, attempt: PlannedCall, plan: CallPlan) -> PlannedCall:
        return replace(attempt, plan=self._planner.with_hosted_tools(plan, attempt.request, attempt.match))

    def _shown(self, attempt: PlannedCall) -> Any:
        return self._planner.matcher.said(attempt.request) if attempt.request.kind.policy.is_prompt else attempt.content

    def _asked(self, attempt: PlannedCall, kind: str, key: str, description: str) -> PlannedCall:
        request, is_replayed = attempt.request, bool(attempt.plan.recorded)
        is_editable = request.kind.policy.is_tool or request.check_edit is not None
        allows = tuple(name for name in DECISIONS if is_editable or name != "edit")
        caution = "" if is_replayed else request.caution(self._planner.ran_commands(attempt.plan.nearest))
        schema, description = request.tool.schema(), f"{description} {caution}".strip()
        ask = ApprovalRequest(
            kind, self._shown(attempt), request.name, allows, schema, description, is_replayed=is_replayed
        )
        ask = replace(ask, names=request.names, held_by=request.held_by, is_new=bool(attempt.plan.doubt))
        if kind == "unrecorded":
            nearest, form = attempt.plan.nearest, GUARD if attempt.plan.can_be_allowed else ask.form
            ask = replace(ask, allows=(*allows, REUSE) if nearest else allows, nearest=nearest, form=form)
        decided = self._holds.ask(attempt.task, ask, key, request.check_edit)
        if decided.decision == REUSE and decided.nearest:
            return replace(attempt, plan=self._planner.chosen(attempt.task, decided.nearest, request))
        if decided.decision in ("reject", "respond"):
            self._planner.drop(attempt.plan)
            return replace(attempt, plan=CallPlan(), decided=replace(decided, was_begun=kind == "in_doubt"))
        if decided.decision == "edit" and is_editable:
            self._planner.drop(attempt.plan)
            edited = self._planned(
                replace(attempt, edited=decided.value, match=match_of(self._codec, request, decided.value))
            )
            return edited if kind == "tool" and not attempt.plan.asks else replace(edited, plan=CallPlan())
        return attempt

    def _departure(self, attempt: PlannedCall) -> Departure:
        request, matcher, view = attempt.request, self._planner.matcher, self._codec.encoder().view
        if attempt.plan.doubt != NEW:
            return Departure(f"It calls {request.name}. {attempt.plan.doubt}")
        if (nearest := matcher.nearest(request)) is None:
            return Departure(f"It calls {request.name}, and the recording has no more calls of that.")
        change = self._follower.difference(view(matcher.recorded(nearest)[0]), view(matcher.said(request)))
        return Departure(
            f"It calls {request.name} with {'another prompt' if request.kind.policy.is_prompt else 'other arguments'}.",
            change,
        )


def _doubt(earlier: CallRecord, key: CallKey) -> str:
    if earlier.key == key and earlier.seconds is not None:
        return "This step had begun this call before it started again, and all of its result was not recorded."
    if earlier.key == key:
        return "A crash cut this call short. It may or may not have taken effect."
    how = "A crash cut that call short" if earlier.status == "stopped" else "That call ended"
    return f"Before a restart this step called {earlier.gist}. {how}, and the step now asks for this one in its place."
