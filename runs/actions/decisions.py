"""A decision, its line in the audit trail, and the run going on, in one transaction."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from django.db import connection

from forkpoint.approvals.decisions import BY_THE_CLOCK, GUARD
from forkpoint.errors import ForbiddenError, NotFoundError, WrongMomentError
from forkpoint.text import printable
from runs.actions import allowed_tools, answers, run_controls
from runs.actions.answers import NO_VALUE, Choice
from runs.actions.row_locks import locked
from runs.actions.secret_sealer import Sealer
from runs.models import AllowedTool, Approval, Decision, Run, Status
from runs.queries import approvals, turn_requests, values

EXPIRED = "Nobody decided in time."
_COPIED = ("checkpoint", "kind", "tool", "description", "reasoning", "decision", "decided_at")
_SENT = {"edit": "edit", "respond": "answer"}
ALWAYS = "Always run this tool in this agent's forks."


def decide(approval: Approval, choice: Choice, who: str, is_developer: bool) -> Approval:
    if choice.always and not is_developer:
        raise ForbiddenError("Only a developer may allow a tool for good. You can approve this one call.")
    if choice.decision == "edit" and approval.is_code and not is_developer:
        raise ForbiddenError("Only a developer may edit code, since that runs it. You can approve or reject it.")
    if choice.decision == "respond" and approvals.is_prompt(approval) and not is_developer:
        raise ForbiddenError(
            "Only a developer may answer in a model's place, since a reply can hold code. You can approve or reject it."
        )
    with locked(approval.run, "be answered") as run:
        is_open = _is_open(run, approval) and not run.is_from_elsewhere
        if is_open:
            answers.check(approval, choice)
            _settle(run, approval, replace(choice, reason=choice.reason or ALWAYS) if choice.always else choice, who)
    if not is_open:
        raise WrongMomentError(
            f"Your {_SENT.get(choice.decision, 'decision')} was not used. {_too_late(run, approval)}"
        )
    if choice.always:
        allow_for_good(run.agent, str(approval.tool), who)
    return approval


def allow_for_good(agent: str, tool: str, who: str) -> AllowedTool:
    """Also approves the calls of that tool for which the agent's guarded forks are waiting."""
    allowed = allowed_tools.allow(agent, tool, who)
    for waiting in approvals.pending().filter(run__agent=agent, tool=tool, form=GUARD):
        with contextlib.suppress(NotFoundError, WrongMomentError):
            decide(waiting, Choice("approve", reason=ALWAYS), who, is_developer=True)
    return allowed


def expire_overdue() -> None:
    for approval in approvals.overdue() if approvals.is_any_pending() else ():
        with contextlib.suppress(NotFoundError), locked(approval.run, "be answered") as run:
            _is_open(run, approval)


def _is_open(run: Run, approval: Approval) -> bool:
    """One that is overdue expires now, so a late decision never wins against the clock."""
    approval.refresh_from_db()
    if approvals.overdue().filter(pk=approval.pk).exists():
        _settle(run, approval, Choice("reject", reason=EXPIRED), BY_THE_CLOCK)
    return approval.status == "pending"


def _settle(run: Run, approval: Approval, choice: Choice, who: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute("select now()")
        approval.decided_at = cursor.fetchone()[0]
    approval.status, approval.decision, approval.decided_by = "decided", choice.decision, who
    sealer = Sealer(run.agent, run)
    approval.answer = None if choice.value is NO_VALUE else sealer.seal("answer", choice.value)
    approval.reason = sealer.seal("reason", printable(choice.reason))
    approval.save()
    Decision.objects.create(
        **{name: getattr(approval, name) for name in _COPIED},
        approval=approval.id,
        run=run.id,
        agent=run.agent,
        origin=run.origin,
        request=turn_requests.at(run.id, approval.checkpoint),
        asked=values.json_of(approval.value),
        asked_at=approval.created_at,
        who=who,
        value=approval.shown_answer,
        reason=approval.shown_reason,
    )
    if choice.decision not in approval.allows:
        run_controls.release(run, Status.CANCELLED, "An approval expired, and the graph has no way to be told no.")
    elif run.status == Status.WAITING and (approval.blocks or not approvals.pending().filter(run=run).exists()):
        run_controls.go_on(run)  # not while another interrupt is open: its node would run again only to ask again


def _too_late(run: Run, approval: Approval) -> str:
    if approval.status == "withdrawn":
        cause = f"its run is {run.status}" if run.has_ended else "the run no longer asks it"
        return f"This approval was withdrawn: {cause}."
    if approval.decided_by == BY_THE_CLOCK:
        return "This approval has expired, which rejected it. To decide differently, fork the run."
    reason = f" ({approval.shown_reason})" if approval.reason else ""
    return (
        f"This has been answered already: {approval.decided_by or 'someone'} chose to {approval.decision}{reason}."
        " To decide differently, fork the run."
    )
