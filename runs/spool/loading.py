"""Stores one batch of a recording, exactly once. Nothing in it is run or unpickled."""

from __future__ import annotations

import datetime
import logging
import threading
import uuid
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

import psycopg
from django.db import DataError, IntegrityError, InterfaceError, OperationalError
from django.utils import timezone

from forkpoint.errors import InvalidError, NotFoundError, UnavailableError, WrongMomentError
from forkpoint.store.run_file.records import SavedRun
from forkpoint.store.run_file.value_reader import LARGEST_VALUE
from forkpoint.store.spool import batches
from forkpoint.store.spool.batches import Batch
from forkpoint.text import printable
from forkpoint.values.cells import Cells
from runs import notify
from runs.actions import value_store
from runs.actions.row_locks import saving_changes
from runs.models import Recording, Run, SentBlobs, Status
from runs.queries import runs, values
from runs.queries.recorded_programs import Program
from runs.run_files import rows
from runs.spool import beginnings, endings, record_checks
from runs.spool.cell_checks import CellChecker, Checked
from runs.spool.record_checks import Records, need
from runs.spool.timeline_rows import TimelineRows

logger = logging.getLogger(__name__)

PATIENCE = datetime.timedelta(seconds=2)  # of a turn, for the one before it
LARGEST_REMOTE_VALUE = 64 << 20
MOST_REMEMBERED, MOST_BLOBS_REMEMBERED = 500, 20_000  # open recordings, and blobs of each
MOST_WARNINGS = 100

_UNFIT = (DataError, IntegrityError, InvalidError, NotFoundError, OverflowError, RecursionError, ValueError)
_OVER_A_LIMIT = (psycopg.errors.ProgramLimitExceeded, psycopg.errors.StatementTooComplex)
_RECORDING_COLUMNS = [it.column for it in Recording._meta.concrete_fields if not it.primary_key]
_checked: dict[str, Checked] = {}
_checked_lock = threading.Lock()


@dataclass(frozen=True)
class Sender:
    is_remote: bool
    name: str  # only the sender of a remote recording's first batch may send the others


class NotYoursError(InvalidError):
    """The batch names a recording of someone else's, which stays as it is."""


def load(data: bytes, is_remote: bool, sender: str = "") -> None:
    """Raises InvalidError for a batch that can never be stored, and WrongMomentError for one to send again shortly."""
    store(data, Sender(is_remote, printable(sender)), None)


def heard_of(ids: list[str], sender: str = "") -> None:
    """Another machine's process is still making these recordings, though they may have nothing new."""
    theirs = Recording.objects.filter(pk__in=map(runs.as_id, ids), is_remote=True, sender=printable(sender))
    for key in theirs.exclude(state=Recording.State.OVER).values_list("id", flat=True):
        with endings.held(key) as (recording, run):
            if recording and run and recording.state != Recording.State.OVER:
                if recording.state == Recording.State.SILENT:
                    with saving_changes(run):
                        endings.reopen(recording, run)
                    notify.run_changed(run)
                Recording.objects.filter(pk=key).update(state=recording.state, heard_at=timezone.now())


def store(data: bytes, sender: Sender, may_wait: bool | None) -> None:
    """`may_wait` says whether the turn before may still come. None leaves that to the recording's age."""
    key, sequence = head_of(data)
    try:
        with endings.held(key) as (recording, run):
            if _is_due(recording, run, sequence, sender):
                batch = batches.parse(data)
                checked = _take_checked(key)
                recording = _add(batch, recording, run, sender, checked, may_wait)
            else:
                return
    except Exception as error:
        if not _is_the_batchs_fault(error):
            raise
        cause = str(error).partition("\n")[0].removesuffix(".")[:400]
        problem = printable(f"Batch {sequence} of the recording could not be stored: {cause}.")
        _refuse(key, sequence, sender, problem)
        raise InvalidError(problem) from error
    if recording.state != Recording.State.OVER:
        _keep_checked(key, checked)


def head_of(data: bytes) -> tuple[str, int]:
    """A batch's recording and sequence, from its first line."""
    head = batches.parse(data[: data.find(b"\n", 0, 1000) + 1].rstrip(b"\n"))
    if not 0 <= head.sequence < 1 << 31:
        raise InvalidError("This batch is damaged: its sequence is not a count.")
    return head.recording, head.sequence


def _is_the_batchs_fault(error: Exception) -> bool:
    """Whatever would happen again at each try counts, so that no batch holds up the others for ever."""
    if isinstance(error, OperationalError):
        return isinstance(error.__cause__, _OVER_A_LIMIT)
    if isinstance(error, (InterfaceError, MemoryError, NotYoursError, UnavailableError, WrongMomentError)):
        return False
    if not isinstance(error, _UNFIT):
        logger.exception("A batch could not be stored.")
    return True


def _is_due(recording: Recording | None, run: Run | None, sequence: int, sender: Sender) -> bool:
    if recording is None:
        if sequence:
            raise NotYoursError("The first batch of this recording never came, so the others cannot be stored.")
        return True
    if recording.is_remote != sender.is_remote or (sender.is_remote and recording.sender != sender.name):
        raise NotYoursError("Someone else has sent a recording with this id.")
    if sequence <= recording.sequence or recording.state == Recording.State.OVER or run is None:
        return False
    need(sequence == recording.sequence + 1, f"batch {recording.sequence + 1} never came")
    return True


def _add(
    batch: Batch, recording: Recording | None, run: Run | None, sender: Sender, checked: Checked, may_wait: bool | None
) -> Recording:
    def fetch(digests: Sequence[str]) -> dict[str, bytes]:
        earlier = [it for it in digests if it not in batch.blobs]
        return {it: batch.blobs[it] for it in digests if it in batch.blobs} | (
            values.blobs_of(earlier) if earlier else {}
        )

    records, cells = record_checks.sorted_out(batch), Cells(fetch)
    largest = LARGEST_REMOTE_VALUE if sender.is_remote else LARGEST_VALUE
    record_checks.check(batch, records, CellChecker(batch.blobs, checked, largest), cells)
    if not (recording and run):
        assert records.origin and records.run
        if may_wait is None:
            may_wait = abs(timezone.now() - records.run.created_at) < PATIENCE
        recording = Recording(id=uuid.UUID(batch.recording), is_remote=sender.is_remote, sender=sender.name)
        run = beginnings.begin(recording, records.origin, records.run, cells, may_wait)
    value_store.store_blobs(batch.blobs)
    recording.run, recording.sequence, recording.heard_at = run, batch.sequence, timezone.now()
    is_new, was = run._state.adding, run.status
    with nullcontext() if is_new else saving_changes(run):
        _change(recording, run, records)
    if is_new:
        rows.insert([run])
    rows.insert([recording], _RECORDING_COLUMNS if batch.sequence else ())
    if batch.blobs and recording.state != Recording.State.OVER:
        rows.insert([SentBlobs(recording_id=recording.id, digests=list(batch.blobs))])
    if records.run or records.approvals or run.status != was:
        notify.run_changed(run)
    else:
        notify.run_advanced(run, bool(records.rows))
    return recording


def _change(recording: Recording, run: Run, records: Records) -> None:
    earlier = run.seconds - recording.seconds
    if recording.state == Recording.State.SILENT:
        endings.reopen(recording, run)
    TimelineRows(recording, run).add(records)
    if records.run:
        _take_over(recording, run, records.run)
    run.seconds, run.is_trusted = earlier + recording.seconds, run.is_trusted and not recording.is_remote
    if records.gap:
        endings.mark_gap(recording, run, records.gap.reason)
    elif run.status != Status.RUNNING:
        endings.end(recording, run)


def _take_over(recording: Recording, run: Run, saved: SavedRun) -> None:
    """Only these of a program's fields count. A run has the settings of its latest recording."""
    about = replace(Program.of(saved.recorded), is_remote=recording.is_remote, cut_short=None)
    recording.about = {**(recording.about or {}), **vars(about)}
    recording.seconds = max(recording.seconds, saved.seconds)
    run.recorded = vars(Program.of(run.recorded).then(about))
    run.config = recording.config = {key: it for key, it in saved.config.items() if it not in (None, [], {})}
    run.context, run.recipe = recording.context, recording.recipe = saved.context, saved.recipe
    run.status, run.output, run.note = saved.status, saved.output, ""
    run.outcome, run.error = printable(saved.outcome), saved.error and printable(saved.error)
    run.label, run.executor = printable(saved.label) or run.label, printable(saved.executor) or run.executor
    run.sees_world, run.stream_tokens = run.sees_world and saved.sees_world, saved.stream_tokens
    run.store_seed, run.kept_answers = run.store_seed or saved.store_seed, saved.kept_answers or run.kept_answers
    run.graphs = run.graphs | {scope: vars(it) for scope, it in saved.graphs.items()}
    run.warnings = list(dict.fromkeys([*run.warnings, *map(printable, saved.warnings)]))[:MOST_WARNINGS]


def _refuse(key: str, sequence: int, sender: Sender, problem: str) -> None:
    """Marks the gap. With no run to mark, the recording's address says what was wrong."""
    if sequence:
        endings.cut_short(key, problem)
        return
    with suppress(IntegrityError), endings.held(key) as (recording, _):
        if recording is None:
            over = Recording.State.OVER
            Recording.objects.create(
                id=key, is_remote=sender.is_remote, sender=sender.name, state=over, problem=problem
            )


def _take_checked(key: str) -> Checked:
    """It is put back only once the batch is committed, since a check stands for the blob being stored."""
    with _checked_lock:
        return _checked.pop(key, {})


def _keep_checked(key: str, checked: Checked) -> None:
    with _checked_lock:
        if len(checked) <= MOST_BLOBS_REMEMBERED:
            _checked[key] = checked
        if len(_checked) > MOST_REMEMBERED:
            del _checked[next(iter(_checked))]
