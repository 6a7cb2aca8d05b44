"""Queues a run again, or fails it, when its process, worker or job has gone."""

from __future__ import annotations

import logging

from django.db import connection, transaction
from django.db.models import QuerySet

from forkpoint.text import printable
from runs import connections, jobs, locks, session_names
from runs.models import Run, Status
from runs.queries import agents
from runs.worker import restarts
from runs.worker.records import release
from runs.worker.transactions import retried_transaction

logger = logging.getLogger(__name__)

MOST_CRASHES = 3
GOES_ON = "The run goes on from its last checkpoint."
STOPPED = "Forkpoint stopped while this run was going. Resume runs the unfinished step again."
_PROBE_ROWS = 4096  # of 1 kB each

_SESSIONS = """
select pid, split_part(substr(application_name, length(%(name)s) + 1), ' ', 1)::bigint as worker from pg_stat_activity
where application_name ~ ('^' || %(name)s || '[0-9]{1,10}( |$)') and state <> 'idle'
  and datname = current_database() and usename = current_user
"""
_WITHOUT_A_JOB = """
select id::text from runs_run as run where status = 'queued' and agent = any(%s) and not exists (
    select from procrastinate_jobs where status = 'todo' and args ->> 'run' = run.id::text)
order by created_at
"""


def _running(**which: object) -> QuerySet[Run]:
    return Run.objects.filter(status=Status.RUNNING, recorded__isnull=True, **which)


@retried_transaction
def crashed(key: str, holder: str, reason: str) -> None:
    for run in _running(pk=key, holder=holder).select_for_update(no_key=True):
        run.crashes, run.crashed_at = run.crashes + 1 if run.crashed_at == run.head else 1, run.head
        if run.crashes < MOST_CRASHES:
            _queue_again(run, f"{reason} {GOES_ON}")
        else:
            run.error = printable(f"The same step ended its process {MOST_CRASHES} times. {reason}")
            release(run, Status.FAILED)


@retried_transaction
def interrupted(key: str, holder: str, note: str) -> None:
    """By something that is not the step's fault."""
    for run in _running(pk=key, holder=holder).select_for_update(no_key=True):
        _queue_again(run, note)


@retried_transaction
def missing_workers() -> set[int]:
    """Those without a lease that have a run, or a transaction whose locks could be in the way."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"select worker from ({_SESSIONS}) as busy"
            " union select worker from runs_run where status = 'running' and recorded is null",
            {"name": session_names.WORKER},
        )
        return {worker for (worker,) in cursor.fetchall()} - set(agents.live_workers())


@retried_transaction
def take_over(workers: list[int]) -> None:
    """A run that is still locked is left for the next look."""
    gone = list(set(workers) - set(agents.live_workers()))
    with connection.cursor() as cursor:
        query = f"select pg_terminate_backend(pid, 200) from ({_SESSIONS}) as busy where worker = any(%(gone)s)"
        cursor.execute(query, {"name": session_names.WORKER, "gone": gone})
    for run in _running(worker__in=gone).select_for_update(no_key=True, skip_locked=True):
        _queue_again(run, f"Its worker was lost. {GOES_ON}")


@retried_transaction
def pause_all_of(worker: int) -> None:
    for run in _running(worker=worker).select_for_update(no_key=True):
        restarts.note_lost_process(run, "Forkpoint stopped while this run was going.")
        note, run.stop_due = run.stop_due or STOPPED, None
        release(run, Status.PAUSED, note)


@retried_transaction
def without_a_job(names: list[str]) -> list[str]:
    """Queued runs whose job has been taken. It may have gone with the worker that took it."""
    with connection.cursor() as cursor:
        cursor.execute(_WITHOUT_A_JOB, [names])
        return [key for (key,) in cursor.fetchall()]


@retried_transaction
def enqueue(keys: list[str]) -> None:
    """One job too many does no harm: a run is claimed once."""
    for run in Run.objects.filter(pk__in=keys, status=Status.QUEUED).order_by("created_at"):
        jobs.enqueue_run(run)


@retried_transaction
def still_held(holders: list[str]) -> set[str | None]:
    return set(Run.objects.filter(holder__in=holders).values_list("holder", flat=True))


still_connected = retried_transaction(session_names.connected)
end_unread_sessions = retried_transaction(locks.end_unread_sessions)


@retried_transaction
def save_spent(key: str, holder: str, seconds: float) -> None:
    Run.objects.filter(pk=key, holder=holder, spent__lt=seconds).update(spent=seconds)


@retried_transaction
def wait_for_space() -> None:
    """It fails, and so is tried again, until the disk has room for a table of a few megabytes."""
    with connection.cursor() as cursor:
        cursor.execute(
            "create temporary table probe on commit drop as"
            f" select repeat('x', 1000) from generate_series(1, {_PROBE_ROWS})"
        )


@retried_transaction
def has_a_free_connection() -> bool:
    return connections.room(connection).free > 0


def _queue_again(run: Run, note: str) -> None:
    restarts.note_lost_process(run, note)
    release(run, Status.QUEUED, note)
    jobs.enqueue_run(run)
    transaction.on_commit(lambda: logger.warning("Run %s: %s", run.id, note))
