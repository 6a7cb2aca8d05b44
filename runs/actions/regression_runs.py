"""A recording as a regression test: the hidden runs that replay it, a stretch at a time.

A fork's line is one stretch for each ancestor. Each starts from the state that was stored at its fork point, so the
edits come from the recording, and the stretch before it has shown that today's code gets there.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from django.db import transaction

from forkpoint import pointers
from forkpoint.errors import WrongMomentError
from forkpoint.hosting import orders
from forkpoint.replay import replay_options, reports
from forkpoint.store.approvals import awaited_in
from forkpoint.store.runs import replayable_parts
from forkpoint.values.stored_value import Value
from runs import notify
from runs.actions import deletion, forks, recipes, value_store
from runs.actions.row_locks import saving_changes
from runs.models import Approval, Log, Run, Status
from runs.queries import recorded_programs, timeline, values


@dataclass(frozen=True)
class RegressionOptions:
    hold: list[str]
    ignore: list[str]
    allow_network: bool


@dataclass(frozen=True)
class ReplaySegment:
    run: Run
    start: int
    until: int | None  # None for all of a run that finished, failed, or waits for the answer to a question


def stretches(run: Run) -> list[ReplaySegment]:
    forks.check_trust(run)
    if run.head is None:
        raise WrongMomentError("This run has no checkpoint, so there is nothing to replay.")
    if run.imported:
        raise WrongMomentError(
            "It was imported, so it has no recorded calls to replay. Fork it, and replay the fork, which has them."
        )
    is_whole = run.status in (Status.FINISHED, Status.FAILED) and not was_stopped(run)
    is_whole |= run.status == Status.WAITING and bool(awaited_in(Approval.objects.filter(run=run)))
    ends = {holder: last + 1 for holder, _, last in run.inherits}
    ends = {
        str(run.family): 0,
        **ends,
        str(run.id): None if is_whole else run.head,
    }
    holders = [(Run.objects.get(pk=holder), until) for holder, until in ends.items()]
    return [ReplaySegment(it, *part) for it, until in holders if not it.imported for part in _parts(it, until)]


def _parts(run: Run, until: int | None) -> list[tuple[int, int | None]]:
    if _starts_from_input(run):
        return [(0, until)]
    ends = [after for after, _ in values.turns_of(run)] if run.recorded else []
    return replayable_parts(run.forked_at or 0, until, ends)


def _starts_from_input(run: Run) -> bool:
    """Not one that a program recorded, whose thread may have had state before it."""
    return run.parent_id is None and not run.recipe


@transaction.atomic
def begin(stretch: ReplaySegment, options: RegressionOptions, holder: str) -> tuple[Run, orders.CheckFork | None]:
    """The run that replays it, and the order that seeds that. An original starts from its input, and needs none."""
    for pointer in options.ignore:
        pointers.split(pointer)
    row = timeline.checkpoint(stretch.run, stretch.start)
    recorded = recorded_programs.as_of(stretch.run, row.number)
    replay = replay_options.checked("strict", "strict", allow_network=options.allow_network)
    replay.update(is_test=True, until=stretch.until, ignore=options.ignore)
    changes = forks.ForkChanges(approve={"nodes": options.hold}, replay=replay, break_when="", code="today")
    draft = forks.make_draft(recorded, row, changes, paused=False)
    with saving_changes(draft):
        draft.holder, draft.required, draft.breakpoints, draft.is_deleted = holder, recorded.required, [], True
        if _starts_from_input(recorded):
            draft.head, draft.pending = None, draft.input
    order = replace(forks.order_for(recorded, row, changes), run=str(draft.id), status=Status.DRAFT)
    return draft, None if _starts_from_input(recorded) else order


@transaction.atomic
def take_turn(replay: Run, given: Value, holder: str) -> None:
    with saving_changes(replay):
        value_store.add_turn(replay, given)
        replay.status, replay.holder = Status.DRAFT, holder


@transaction.atomic
def recipe_for(stretch: ReplaySegment) -> str | None:
    return recipes.for_fork(recorded_programs.as_of(stretch.run, stretch.start))


def keep(replay: Run) -> None:
    """One that differs becomes a fork like any other, to be looked at."""
    with saving_changes(replay):
        replay.is_deleted, replay.edit = False, "regression test"
        replay.replay = {**replay.replay, "is_test": False, "until": None}
        if replay.status == Status.CANCELLED:  # by itself, at the difference
            replay.status, replay.error, replay.note = Status.FAILED, reports.DIFFERS, ""
    notify.run_changed(replay)


def was_stopped(run: Run) -> bool:
    """Whether it is a kept replay that failed for its difference, and not for an error of the agent's."""
    return bool(run.departure) and run.error == reports.DIFFERS


def skipped(replay: Run) -> list[tuple[str, str]]:
    """The kind and name of each node and call that something stood in for."""
    calls = timeline.calls(replay).exclude(source="live").values_list("kind", "name")
    notes = Log.objects.filter(run=replay, kind="note").order_by("id").values_list("text", flat=True)
    return [*reports.skipped_in(notes), *calls]


@transaction.atomic
def drop(replay: Run) -> None:
    deletion.purge(replay.id)
