"""Ends recordings: as their programs said, or as cut short."""

from __future__ import annotations

import datetime
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import connection, models, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from forkpoint.text import printable
from runs import notify
from runs.actions.row_locks import saving_changes
from runs.models import Call, Recording, Run, SentBlobs, Status
from runs.queries import prepared

M = TypeVar("M", bound=models.Model)

CUT_SHORT = "cut_short"  # the key of the reason in `Run.recorded`
PROGRAM_ENDED = "Its program ended, or was killed, before this run did."
SILENCE = datetime.timedelta(seconds=60)
FELL_SILENT = "Its program fell silent. If that comes back before the run is trusted, the rest is added."
LONGEST_REASON = 1000
# Another process may take a while over a large batch, and is not silent for that.
_LOCK = """
select set_config('idle_in_transaction_session_timeout', '60s', true), pg_advisory_xact_lock(key)
from (select hashtextextended('recording ' || id, 0) as key from unnest(%s::text[]) as id order by key) as keys
"""
_RECORDINGS = "select {columns} from runs_recording as row where id = any(%s::uuid[])"
_RUNS = "select {columns} from runs_run as row where id = any(%s) and not is_deleted order by id for no key update"
_TIDY_UP = """
with stopped as (update runs_call set status = 'stopped' where run_id = any(%(runs)s) and status = 'running'),
withdrawn as (update runs_approval set status = 'withdrawn' where run_id = any(%(ended)s) and status = 'pending')
delete from runs_sentblobs where recording_id in (select id from runs_recording where run_id = any(%(runs)s))
"""
_STARTED = time.monotonic()


@contextmanager
def all_held(keys: list[str]) -> Iterator[dict[str, tuple[Recording, Run | None]]]:
    """A transaction in which nothing else changes these recordings or their runs.

    It gives those that exist, each with its run, unless that was deleted or the recording is over.
    """
    with transaction.atomic():
        prepared.rows(_LOCK, [keys])
        found, locked = _objects(Recording, _RECORDINGS, keys), dict[object, Run]()
        if needed := [it.run_id for it in found if it.run_id and it.state != Recording.State.OVER]:
            locked = {it.id: it for it in _objects(Run, _RUNS, needed)}
            found = _objects(Recording, _RECORDINGS, keys)  # whoever had a run may have deleted or trusted it
        yield {str(it.id): (it, locked.get(it.run_id)) for it in found}


@contextmanager
def held(key: object) -> Iterator[tuple[Recording | None, Run | None]]:
    with all_held([str(key)]) as found:
        yield found.get(str(key), (None, None))


def _objects(model: type[M], query: str, keys: list[Any]) -> list[M]:
    """Never prepared: a plan from when the table was small would read all of it."""
    return prepared.objects(model, query, [keys], is_kept=False)


def end(recording: Recording) -> None:
    """The caller saves it, and then tidies up."""
    recording.state, recording.calls, recording.born = Recording.State.OVER, {}, {}


def tidy_up(ended: list[Run]) -> None:
    """After the end of each run's recording."""
    if ended:
        with connection.cursor() as cursor:
            cursor.execute(
                _TIDY_UP, {"runs": [it.id for it in ended], "ended": [it.id for it in ended if it.has_ended]}
            )


def mark_gap(recording: Recording, run: Run, reason: str) -> None:
    """No later turn joins the run, whose timeline would hide the gap."""
    _show_as_cut_short(run, reason)
    end(recording)
    recording.last_checkpoint = None


def cut_short(key: object, reason: str) -> None:
    """For good, unless the recording is over already."""
    with held(key) as (recording, run):
        if recording and run and recording.state != Recording.State.OVER:
            with saving_changes(run):
                mark_gap(recording, run, reason)
            recording.save()
            tidy_up([run])
            notify.run_changed(run)


def cut_short_all_of(process: str) -> None:
    """Of a local process that has died."""
    for key in open_ones(False).filter(sender=process).values_list("id", flat=True):
        cut_short(key, PROGRAM_ENDED)


def unfinished_of(sender: str) -> list[str]:
    """The ids of the recordings that a process on another machine has begun and not ended."""
    theirs = Recording.objects.filter(sender=sender, is_remote=True, state__in=("open", "silent"))
    return [str(key) for key in theirs.values_list("id", flat=True)]


def mark_silent_ones() -> None:
    """Shows the runs of senders that have fallen silent as cut short. A later batch takes that back."""
    if time.monotonic() - _STARTED < SILENCE.total_seconds():
        return  # it may be this server that was away
    silent = open_ones(True).filter(heard_at__lt=Now() - SILENCE)
    for key in silent.values_list("id", flat=True):
        with held(key) as (_, run):
            if silent.filter(pk=key).update(state=Recording.State.SILENT) and run:
                with saving_changes(run):
                    _show_as_cut_short(run, FELL_SILENT)
                Call.objects.filter(run=run, status="running").update(status="stopped")
                notify.run_changed(run)


def reopen(recording: Recording, run: Run) -> None:
    """Of one that had fallen silent. The caller saves both."""
    recording.state, run.status, run.note = Recording.State.OPEN, Status.RUNNING, ""
    run.recorded = {**(run.recorded or {}), CUT_SHORT: None}
    Call.objects.filter(pk__in=recording.calls.values(), status="stopped", seconds=None).update(status="running")


def stop_loading(run: Run) -> None:
    """Of a locked run that is being deleted or trusted. Its later batches are dropped."""
    SentBlobs.objects.filter(recording__run=run).delete()
    run.recordings.update(state=Recording.State.OVER, calls={}, last_checkpoint=None)


def open_ones(is_remote: bool) -> QuerySet[Recording]:
    return Recording.objects.filter(state=Recording.State.OPEN, is_remote=is_remote)


def _show_as_cut_short(run: Run, reason: str) -> None:
    reason = printable(reason[:LONGEST_REASON])
    run.status, run.note = Status.CANCELLED, f"The recording was cut short. {reason}"
    run.recorded = {**(run.recorded or {}), CUT_SHORT: reason}
