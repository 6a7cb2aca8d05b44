"""Pause, step, resume, cancel and breakpoints."""

from __future__ import annotations

from typing import Any

from django.db import transaction

from forkpoint.errors import InvalidError
from runs import jobs, notify
from runs.actions import inputs
from runs.actions.row_locks import locked, seize
from runs.actions.secret_sealer import Sealer
from runs.models import Approval, Call, Run, Status


def pause(run: Run) -> Run:
    """A step in progress ends first."""
    with locked(run, "pause", Status.QUEUED, Status.RUNNING, Status.PAUSED) as run:
        run.pause = True
        if run.status == Status.QUEUED and run.head is not None and run.pending is None:
            run.status = Status.PAUSED
    return run


def step(run: Run) -> Run:
    with locked(run, "step", Status.PAUSED) as run:
        run.pause = True
        go_on(run)
    return run


def resume(run: Run) -> Run:
    with locked(run, "resume", Status.PAUSED, Status.RUNNING, Status.QUEUED) as run:
        run.pause = False
        if run.status == Status.PAUSED:
            go_on(run)
    return run


@transaction.atomic
def cancel(run: Run) -> Run:
    seize(run)
    with locked(run, "be cancelled", Status.QUEUED, Status.RUNNING, Status.PAUSED, Status.WAITING) as run:
        release(run, Status.CANCELLED)
    return run


def set_breakpoints(run: Run, names: Any = None, break_when: str | None = None) -> Run:
    """What is not given stays as it is."""
    if names is None and break_when is None:
        raise InvalidError("Give breakpoints, a list of node names, or break_when, an expression.")
    expression = Sealer(run.agent, run).mask(inputs.checked_break_when(break_when))
    with locked(run, "change") as run:
        run.breakpoints = run.breakpoints if names is None else inputs.checked_breakpoints(names)
        run.break_when = run.break_when if break_when is None else expression
    return run


def toggle_breakpoint(run: Run, name: str) -> Run:
    with locked(run, "change") as run:
        others = [other for other in run.breakpoints if other != name]
        run.breakpoints = inputs.checked_breakpoints(others if name in run.breakpoints else [*others, name])
    return run


def go_on(run: Run) -> None:
    assert not run.is_from_elsewhere, "it goes on only in a fork"
    run.status, run.note = Status.QUEUED, ""
    jobs.enqueue_run(run)


def release(run: Run, status: str, note: str = "") -> None:
    """Takes a locked run from its process, which can write nothing more and is killed."""
    notify.stop_process(run)
    run.status, run.note, run.holder = status, note, None
    Call.objects.filter(run=run, status="running").update(status="stopped")
    if run.has_ended:
        Approval.objects.filter(run=run, status="pending").update(status="withdrawn")


VERBS = {"pause": pause, "step": step, "resume": resume, "cancel": cancel}
