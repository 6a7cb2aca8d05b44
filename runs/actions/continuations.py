"""Going on with a run that a program recorded, or a file brought. That is always done in a new, guarded fork."""

from __future__ import annotations

import uuid
from typing import Any

from forkpoint.errors import ForbiddenError, WrongMomentError
from runs.actions import answers, decisions, forks, inputs, new_runs, run_controls, value_store
from runs.actions.answers import Choice
from runs.actions.row_locks import locked
from runs.actions.secret_sealer import Sealer
from runs.models import Agent, Approval, Run, Status
from runs.queries import agents, runs, timeline

_WAITS = "This run waits for an answer. Answer its question, which starts a fork."


def steer(run: Run, verb: str, who: str) -> Run:
    """The run that was steered: this one, or its new fork."""
    if not run.is_from_elsewhere:
        return run_controls.VERBS[verb](run)
    if verb not in ("resume", "step"):
        raise WrongMomentError(f"{_not_ours(run)}, so there is nothing here to {verb}. You can fork it, or delete it.")
    if run.status == Status.WAITING and Approval.objects.filter(run=run, status="pending").exists():
        raise WrongMomentError(_WAITS)
    if run.status not in (Status.PAUSED, Status.WAITING, Status.CANCELLED):
        raise WrongMomentError(f"This run is {run.status}, so it cannot be resumed. Fork it from a checkpoint.")
    made = forks.fork(run, _head(run), forks.ForkChanges(who=who), paused=verb == "step")
    return run_controls.step(made) if verb == "step" and made.status == Status.PAUSED else made


def take_another_turn(run: Run, input: Any, who: str) -> Run:
    """The run that takes the turn: this one, or its new fork."""
    if not run.is_from_elsewhere:
        return new_runs.take_another_turn(run, input)
    if run.status != Status.FINISHED:
        raise WrongMomentError(f"This run is {run.status}. It can take another turn only when it is finished.")
    forks.check_trust(run)
    inputs.check_input(agents.known(run.agent) or Agent(name=run.agent, kind=run.kind), input)
    sealed = Sealer(run.agent, run).seal("input", input)

    def give_turn(draft: Run) -> None:
        value_store.add_turn(draft, sealed)
        draft.save(update_fields=["turns", "pending"])

    return forks.fork(run, _head(run), forks.ForkChanges(who=who), adopt=give_turn)


def decide(approval: Approval, choice: Choice, who: str, is_developer: bool) -> Approval:
    """The approval that was decided: this one, or its copy in a new fork."""
    if not approval.run.is_from_elsewhere or approval.status != "pending":
        return decisions.decide(approval, choice, who, is_developer)
    if not is_developer:
        raise ForbiddenError(
            f"{_not_ours(approval.run)}. An answer here starts a fork, which needs the developer role."
        )
    forks.check_trust(approval.run)
    answers.check(approval, choice)
    run = runs.get(approval.run_id)
    made = forks.fork(run, _head(run), forks.ForkChanges(who=who), paused=True)
    with locked(made, "be answered", Status.PAUSED) as made:
        made.status, made.pause = Status.WAITING, False
        copy = _copy_questions(run, made, approval)
    return decisions.decide(copy, choice, who, is_developer)


def _copy_questions(run: Run, fork: Run, chosen: Approval) -> Approval:
    """The open ones, with the answers that their steps had been given. The fork runs those steps again."""
    own = Approval.objects.filter(run=run)
    steps = {chosen.step, *own.filter(status="pending").values_list("step", flat=True)}
    for other in own.filter(step__in=steps).exclude(status="withdrawn").exclude(pk=chosen.pk):
        if other.status == "pending":
            _copy(other, fork, "pending")
        elif other.key.startswith("interrupt "):
            other.is_replayed = True  # it answers the question, and does not let a tool run unasked
            _copy(other, fork, "decided")
    copy = _copy(chosen, fork, "withdrawn")  # at first, because storing a pending one sends a webhook
    Approval.objects.filter(pk=copy.pk).update(status="pending")
    return copy


def _copy(approval: Approval, fork: Run, status: str) -> Approval:
    columns = {it.attname: getattr(approval, it.attname) for it in Approval._meta.concrete_fields}
    own = {"id": uuid.uuid4(), "run_id": fork.id, "status": status, "expires_at": None}
    places = {name: min(columns[name], fork.head or 0) for name in ("checkpoint", "head")}
    return Approval.objects.create(**columns | own | places)


def _head(run: Run) -> int:
    """The checkpoint that was made last, so that a fork rewinds no branch. One beside it may have a later number."""
    if run.head is None:
        raise WrongMomentError("This run has no checkpoint to go on from.")
    rows = timeline.checkpoints(run)
    top = rows.filter(namespace="").values_list("number", flat=True).last()
    return max(rows.filter(number__gte=top or 0).values_list("checkpoint_id", "number"))[1]


def _not_ours(run: Run) -> str:
    return "This run came from a file" if run.loaded_at else "This run is a recording of a program"
