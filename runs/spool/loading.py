"""Stores the batches of recordings, each exactly once. Nothing in them is run or unpickled."""

from __future__ import annotations

import datetime
import logging
import threading
from collections.abc import Sequence
from contextlib import suppress

import psycopg
from django.db import DataError, IntegrityError, InterfaceError, OperationalError
from django.utils import timezone

from forkpoint.errors import InvalidError, NotFoundError, UnavailableError, WrongMomentError
from forkpoint.store.spool import batches
from forkpoint.store.spool.batches import Batch
from forkpoint.text import printable
from runs import notify
from runs.actions.row_locks import saving_changes
from runs.models import Recording, Run
from runs.queries import runs
from runs.spool import endings
from runs.spool.cell_checks import Checked
from runs.spool.pending_rows import PendingRows
from runs.spool.record_checks import Records, need
from runs.spool.run_changes import Addition, Sender

__all__ = ["NotYoursError", "Sender", "head_of", "heard_of", "load", "store", "store_together"]

logger = logging.getLogger(__name__)

PATIENCE = datetime.timedelta(seconds=2)  # of a turn, for the one before it
MOST_TOGETHER = 100  # recordings in one transaction
MOST_REMEMBERED, MOST_BLOBS_REMEMBERED = 500, 20_000  # open recordings, and blobs of each

_UNFIT = (DataError, IntegrityError, InvalidError, NotFoundError, OverflowError, RecursionError, ValueError)
_OVER_A_LIMIT = (psycopg.errors.ProgramLimitExceeded, psycopg.errors.StatementTooComplex)
_checked: dict[str, Checked] = {}
_checked_lock = threading.Lock()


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
        _store({key: [(sequence, data)]}, sender, may_wait)
    except Exception as error:
        if not _is_the_batchs_fault(error):
            raise
        cause = str(error).partition("\n")[0].removesuffix(".")[:400]
        problem = printable(f"Batch {sequence} of the recording could not be stored: {cause}.")
        _refuse(key, sequence, sender, problem)
        raise InvalidError(problem) from error


def store_together(offered: Sequence[bytes], sender: Sender) -> set[str]:
    """Stores many batches far sooner than `store` would, and returns the recordings whose batches are all stored.

    It refuses nothing. Give `store` the other recordings' batches, in their order.
    """
    by_recording: dict[str, list[tuple[int, bytes]]] = {}
    for data in offered:
        with suppress(InvalidError):
            key, sequence = head_of(data)
            by_recording.setdefault(key, []).append((sequence, data))
    keys, done = list(by_recording), set[str]()
    groups = [keys[at : at + MOST_TOGETHER] for at in range(0, len(keys), MOST_TOGETHER)]
    for group in (*groups, *([key] for key in keys)):
        if not done.issuperset(group):
            try:
                done |= _store({key: by_recording[key] for key in group}, sender, True)
            except Exception as error:
                if isinstance(error, (InterfaceError, OperationalError)) and not _is_the_batchs_fault(error):
                    raise
    return done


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


def _store(offered: dict[str, list[tuple[int, bytes]]], sender: Sender, may_wait: bool | None) -> set[str]:
    """One transaction. Among others, a recording that cannot be stored yet, or may join a run, is left out."""
    pending, done, still_open = PendingRows(), set[str](), dict[str, Checked]()
    with endings.all_held(list(offered)) as held:
        for key, own in offered.items():
            recording, run = held.get(key, (None, None))
            try:
                addition = _addition(key, own, recording, run, sender)
            except (InvalidError, ValueError):
                if len(offered) == 1:
                    raise
                continue
            if addition:
                origin, saved = addition.records.origin, addition.records.run
                if len(offered) > 1 and not recording and origin and origin.follows:
                    continue
                waits = bool(saved and _is_recent(saved.created_at)) if may_wait is None else may_wait
                if addition.add_to(recording, run, waits, pending).state != Recording.State.OVER:
                    still_open[key] = addition.checked
            done.add(key)
        pending.store()
    for key, checked in still_open.items():
        _keep_checked(key, checked)
    return done


def _addition(
    key: str, offered: list[tuple[int, bytes]], recording: Recording | None, run: Run | None, sender: Sender
) -> Addition | None:
    """Of those that are due: not stored yet, and not after the end."""
    if recording is None and offered[0][0]:
        raise NotYoursError("The first batch of this recording never came, so the others cannot be stored.")
    if recording and (
        recording.is_remote != sender.is_remote or (sender.is_remote and recording.sender != sender.name)
    ):
        raise NotYoursError("Someone else has sent a recording with this id.")
    if recording and (recording.state == Recording.State.OVER or run is None):
        return None
    last = recording.sequence if recording else -1
    merged, records = Batch(key, last), Records()
    for sequence, data in offered:
        if sequence > merged.sequence and not records.is_last:
            need(sequence == merged.sequence + 1, f"batch {merged.sequence + 1} never came")
            batch = batches.parse(data)
            merged.sequence = sequence
            merged.blobs |= batch.blobs
            merged.records += batch.records
            for record in batch.records:
                records.add(record)
            need(sequence or (records.origin and records.run), "the first batch lacks its origin or its run")
    return Addition(merged, records, sender, _take_checked(key)) if merged.sequence > last else None


def _is_recent(time: datetime.datetime) -> bool:
    return time.tzinfo is not None and abs(timezone.now() - time) < PATIENCE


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
