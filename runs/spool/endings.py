"""Ends recordings: as their programs said, or as cut short."""

from __future__ import annotations

import datetime
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from forkpoint.text import printable
from runs import notify
from runs.actions.row_locks import saving_changes
from runs.models import Call, Recording, Run, SentBlobs, Status
from runs.queries import prepared, runs

CUT_SHORT = "cut_short"  # the key of the reason in `Run.recorded`
PROGRAM_ENDED = "Its program ended, or was killed, before this run did."
SILENCE = datetime.timedelta(seconds=60)
FELL_SILENT = "Its program has not been heard from. If that comes back, so does the rest of this run."
LONGEST_REASON = 1000
_RECORDING = "select {columns} from runs_recording as row where id = %s"
_RUN = "select {columns} from runs_run as row where id = %s and not is_deleted for no key update"
_END = """
with stopped as (update runs_call set status = 'stopped' where run_id = %(run)s and status = 'running'),
withdrawn as (
    update runs_approval set status = 'withdrawn' where run_id = %(run)s and status = 'pending' and %(has_ended)s)
delete from runs_sentblobs where recording_id = %(recording)s returning id
"""
_STARTED = time.monotonic()


@contextmanager
def held(key: object) -> Iterator[tuple[Recording | None, Run | None]]:
    """A transaction in which nothing else changes the recording or its run. A run that was deleted is None."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("select pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"recording {key}"])
        run, recording = None, _recording(key)
        if recording and recording.run_id and recording.state != Recording.State.OVER:
            run = next(iter(prepared.objects(Run, _RUN, [recording.run_id])), None)
            recording = _recording(key)  # whoever had the run may have deleted or trusted it
        yield recording, run


def _recording(key: object) -> Recording | None:
    return next(iter(prepared.objects(Recording, _RECORDING, [runs.as_id(key)])), None)


def end(recording: Recording, run: Run) -> None:
    """Call it once the run has its last status. The caller saves both."""
    prepared.rows(_END, {"run": run.id, "has_ended": run.has_ended, "recording": recording.id})
    recording.state, recording.calls, recording.born = Recording.State.OVER, {}, {}


def mark_gap(recording: Recording, run: Run, reason: str) -> None:
    """No later turn joins the run, whose timeline would hide the gap."""
    _show_as_cut_short(run, reason)
    end(recording, run)
    recording.last_checkpoint = None


def cut_short(key: object, reason: str) -> None:
    """For good, unless the recording is over already."""
    with held(key) as (recording, run):
        if recording and run and recording.state != Recording.State.OVER:
            with saving_changes(run):
                mark_gap(recording, run, reason)
            recording.save()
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
