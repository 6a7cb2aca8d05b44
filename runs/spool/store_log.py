"""A recorded run's Store: what the program found there, and what it wrote.

A fork from any checkpoint of a turn must see what the program found later in that turn. A checkpoint sees the writes up
to an id, so each turn that uses the Store reserves a block of ids. What was found goes in its first half, and what was
written in its second, where the marks of the turn's checkpoints are.
"""

from __future__ import annotations

import json

from django.db import connection

from forkpoint.store.run_file.records import SavedStoreWrite
from runs.models import Checkpoint, Recording, Run, StoreWrite
from runs.run_files import rows
from runs.spool.record_checks import need

HALF = 1 << 20
# The ids before the block are for whoever draws one between the two functions.
_RESERVE = f"""
select setval(name, nextval(name) + {3 * HALF}) - {2 * HALF}
from (select pg_get_serial_sequence('runs_storewrite', 'id') as name) as sequence
"""


def carry_over(last: Recording, new: Recording, is_resumed: bool) -> None:
    if is_resumed:
        new.store_block, new.store_mark = last.store_block, last.store_mark
        new.store_before = last.store_before + last.store_count
    else:
        new.store_mark = mark(last, last.store_count or None)


def mark(recording: Recording, own: int | None) -> int | None:
    """A row's `store_mark`, from the one that the recording gave it."""
    if recording.store_block is None:
        return recording.store_mark
    need(0 <= (own or 0) <= recording.store_count, "a step has seen a write to the Store that was never sent")
    return recording.store_block + HALF + recording.store_before + (own or 0)


def rows_of(recording: Recording, run: Run, writes: list[SavedStoreWrite]) -> list[StoreWrite]:
    if not writes:
        return []
    block = _reserve(recording, run) if recording.store_block is None else recording.store_block
    found = [it.place for it in writes if not it.is_own]
    in_turn = StoreWrite.objects.filter(owner=run.store_owner, id__range=(block, block + 2 * HALF), place__in=found)
    known, added = set(in_turn.values_list("place", flat=True)), []
    for write in writes:
        need(write.id > recording.store_count, "the writes to the Store are out of order")
        need(recording.store_before + write.id < HALF, f"one turn used its Store more than {HALF:,} times")
        recording.store_count, is_early = write.id, not write.is_own and write.place not in known
        known.add(write.place)
        columns = {
            "id": block + (0 if is_early else HALF) + recording.store_before + write.id,
            "run": run.id if write.is_own else StoreWrite.copied_from(run.id),
        }
        added.append(rows.of(StoreWrite, write, **columns, owner=run.store_owner, index=json.dumps(write.index)))
    return added


def _reserve(recording: Recording, run: Run) -> int:
    with connection.cursor() as cursor:
        cursor.execute("select pg_advisory_xact_lock(hashtextextended('store ids', 0))")
        cursor.execute(_RESERVE)
        block = recording.store_block = int(cursor.fetchone()[0])
    Checkpoint.objects.filter(run=run, number__gte=recording.turn_first).update(store_mark=block + HALF)
    return block
