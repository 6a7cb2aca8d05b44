"""Locks on a run's row."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, connection, transaction
from django.utils.text import get_text_list

from forkpoint.errors import WrongMomentError
from forkpoint.store.postgres import outages
from runs import notify, session_names
from runs.models import Run
from runs.queries import runs


@contextmanager
def locked(run: Run, verb: str, *statuses: str) -> Iterator[Run]:
    """The run as it is now, saved and announced on leaving. With statuses, it must have one of them."""
    with transaction.atomic():
        run = runs.get(run.id, runs.visible().select_for_update(no_key=True))
        if statuses and run.status not in statuses:
            wanted = get_text_list(list(statuses), "or")
            raise WrongMomentError(f"This run is {run.status}. It can {verb} only when it is {wanted}.")
        with saving_changes(run):
            yield run
        notify.run_changed(run)


@contextmanager
def saving_changes(run: Run) -> Iterator[None]:
    """Saves only the fields that the block gives another value."""
    before = {field.attname: getattr(run, field.attname) for field in Run._meta.concrete_fields}
    yield
    run.save(update_fields=[name for name, value in before.items() if getattr(run, name) != value])


def seize(run: Run) -> None:
    """Locks a run that this transaction will cancel or delete, whatever its process is doing.

    A process can hang in the middle of a transaction, as when one of its threads never gives up the GIL.
    """
    row = Run.objects.filter(pk=run.pk).values_list("holder", flat=True)
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("select current_setting('lock_timeout'), set_config('lock_timeout', '500ms', true)")
            usual = cursor.fetchone()[0]
            list(row.select_for_update(no_key=True))
            cursor.execute("select set_config('lock_timeout', %s, true)", [usual])
    except OperationalError as error:
        if not outages.is_lock_timeout(error):
            raise
        if holder := row.first():
            session_names.end(holder)
        list(row.select_for_update(no_key=True))
