"""Deletes runs."""

from __future__ import annotations

from django.db import connection, transaction
from django.db.models import Q

from runs.actions import run_controls
from runs.actions.row_locks import locked, seize
from runs.models import Run, Status, StoreWrite, Sweep
from runs.spool import endings


@transaction.atomic
def delete(run: Run) -> None:
    """A run with forks is only hidden, and goes with the last of them."""
    seize(run)
    with locked(run, "be deleted") as run:
        run_controls.release(run, run.status if run.has_ended else Status.CANCELLED)
        run.is_deleted, run.key = True, None
        endings.stop_loading(run)
    purge(run.id)


def purge(key: object) -> None:
    """Removes a deleted run that no fork needs, then each ancestor of which that becomes true."""
    while run := Run.objects.select_for_update().filter(pk=str(key), is_deleted=True).first():
        if run.forks.exists():
            return
        with connection.cursor() as cursor:
            for table in ("checkpoints", "checkpoint_writes"):
                cursor.execute(f"delete from {table} where thread_id = %s", [str(run.id)])
        StoreWrite.objects.filter(Q(owner=str(run.id)) | Q(run=StoreWrite.copied_from(run.id))).delete()
        run.recordings.update(name="", about=None, config={}, context=None, recipe=None)
        if run.status != Status.DRAFT:
            Sweep.objects.create()
        key = run.parent_id or run.id
        run.delete()
