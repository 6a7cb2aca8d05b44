"""A recording's first batch starts a run, or adds a turn or a resume to an earlier one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from django.db.models import Q
from django.utils import timezone

from forkpoint.errors import WrongMomentError
from forkpoint.store.run_file.records import SavedRun
from forkpoint.store.spool.batches import Origin
from forkpoint.text import printable
from forkpoint.values.cells import Cells
from forkpoint.values.stored_value import Value
from runs.actions import inputs, value_store
from runs.models import Approval, Recording, Run, Status
from runs.queries.recorded_programs import Program
from runs.spool import agent_rows, store_log

_MOST_IN_A_TITLE = 12  # items of each list or dict


def begin(
    recording: Recording, origin: Origin, saved: SavedRun, cells: Cells, may_wait: bool, agents: dict[str, str]
) -> Run:
    """The recording's run, which is locked or not saved yet. `agents` has the names found in this transaction."""
    asked = repr((saved.agent, replace(origin, follows=None, is_resumed=False)))
    agent = agents[asked] = agents.get(asked) or agent_rows.name_for(saved, origin, recording.is_remote)
    recording.about = {} if recording.is_remote else agent_rows.place_of(origin)
    if origin.follows and (run := _joined(recording, origin, agent, may_wait)):
        if not origin.is_resumed:
            value_store.add_turn(run, Value.parse(saved.input, cells))
            run.pending = None
            run.save(update_fields=["turns"])
        # A resume sends each of them again, with its answer or without.
        Approval.objects.filter(run=run, status="pending").update(status="withdrawn")
        return run
    recording.name, given = printable(saved.name), Value.parse(saved.input, cells)
    return Run(
        id=recording.id,
        family=recording.id,
        agent=agent,
        kind=saved.kind,
        name=recording.name,
        title=_resumed_title(saved) if origin.is_resumed else inputs.title_of(_said(given)),
        input=saved.input,
        status=Status.RUNNING,
        store_view=[],
        is_trusted=not recording.is_remote,
        created_at=min(saved.created_at, timezone.now()),
    )


def _joined(recording: Recording, origin: Origin, agent: str, may_wait: bool) -> Run | None:
    """Once someone trusts a run, no other machine adds to it."""
    alike = Q(run__agent=agent, run__is_deleted=False, is_remote=recording.is_remote)
    found = Recording.objects.filter(alike, last_checkpoint=origin.follows)
    key = found.order_by("-heard_at").values_list("run", flat=True).first()
    run = key and Run.objects.select_for_update(no_key=True).filter(pk=key).first()
    last = found.filter(run=run).first() if run else None  # as it is now that the run is locked
    if not (run and last and last.state == Recording.State.OVER):
        if may_wait:
            raise WrongMomentError("The turn before this one has not been loaded yet. Send it again shortly.")
        return None
    if run.is_trusted and recording.is_remote:
        return None
    Recording.objects.filter(pk=last.pk).update(last_checkpoint=None)
    recording.position, recording.first = last.position + 1, (run.head or 0) + 1
    recording.turn_first = last.turn_first if origin.is_resumed else recording.first
    recording.last_checkpoint = origin.follows
    store_log.carry_over(last, recording, origin.is_resumed)
    return run


def _resumed_title(saved: SavedRun) -> str:
    thread = Program.of(saved.recorded).thread
    return inputs.title_of(f"Resumed thread {thread}" if thread else "Resumed")


def _said(given: Value) -> Any:
    """As much of an input as a title shows, without reading the rest."""
    if given.kind == "list" and given.size:
        return _said(given.entries(given.size - 1)[0][1])
    for key in ("task", "messages", "content") if given.kind in ("dict", "object") else ():
        if (part := given.get(key)) and (part.size or part.scalar):
            return _said(part)
    if given.kind == "dict" and given.get("type") and (text := given.get("text")):
        return _said(text)
    return _start_of(given, 3)


def _start_of(value: Value, depth: int) -> Any:
    if value.kind in ("scalar", "lost"):
        return value.scalar[:2000] if isinstance(value.scalar, str) else value.scalar
    parts = {key: _start_of(it, depth - 1) for key, it in value.entries(0, _MOST_IN_A_TITLE if depth else 0)}
    return list(parts.values()) if value.kind == "list" else parts
