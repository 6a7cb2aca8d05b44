"""Removes the blobs that nothing names, while runs go on.

A blob that no row names in one snapshot can be named later only by a process that knows it. Such a blob has an agent
process's session, or a pin: see `forkpoint.store.postgres.connection` and `runs.actions.value_store`. Pins are locked
while a batch is removed, so a process either has pinned a blob by then, or finds it gone and stores it again.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import psycopg
from django.conf import settings
from django.db import connection as pooled
from django.db import transaction

from forkpoint.errors import UnavailableError
from runs import locks
from runs.actions import deletion
from runs.cleanup import used_blobs
from runs.models import Run, Status

Connection = psycopg.Connection[Any]

BATCH_BLOBS, BATCH_BYTES = 2000, 16 << 20  # steps wait for one batch at most
LOCK_TRIES = 100
REST, REST_FACTOR = 2, 20  # seconds between looks, and for each second of work
TIDY_SECONDS = 60

_TURN = "hashtextextended('sweep', 0)"
# A number can be used again by a later session.
_IS_LIVE = "exists (select from {} where pid = it.session and it.created_at >= coalesce(backend_start, '-infinity'))"
_IS_OVER = "not " + _IS_LIVE.format("pg_stat_activity")
_UNMARKED = "not exists (select from marked where marked.digest = it.digest)"
_HELD = f"""
select session, digest from (
    select session, digest from runs_blob as it where created_at >= %s or {_IS_LIVE.format("sessions")}
    union all select session, unnest(digests) from runs_pin
) as it where {_UNMARKED}
"""
_GARBAGE = f"""
create temporary table garbage as
select digest, (row_number() over running) / {BATCH_BLOBS} + (sum(size) over running) / {BATCH_BYTES} as batch, size
from (select digest, pg_column_size(data) as size from runs_blob as it where {_UNMARKED}) as unused
window running as (order by digest)
"""
_REMOVE = """
with removed as (
    delete from runs_blob where digest = any(array(
        select digest from garbage where batch = %s
        except select unnest(digests) from runs_pin where not exists (select from known_pins where id = runs_pin.id)
    )) returning digest
) select count(*), coalesce(sum(size), 0) from garbage where batch = %s and digest in (select digest from removed)
"""


@dataclass(frozen=True)
class SweepResult:
    blobs: int
    size: int
    is_partial: bool = False  # agent processes that are still there know more


@dataclass
class _Clock:
    look_at: float = 0
    tidy_at: float = 0


_clock = _Clock()


def sweep(dry_run: bool = False) -> SweepResult:
    with _connected() as connection:
        connection.execute(f"select pg_advisory_lock({_TURN})")
        return _sweep(connection, dry_run, True)


def sweep_if_due() -> None:
    """After a run was deleted. It reads the whole database, and so rests for far longer than it works."""
    if (started := time.monotonic()) < _clock.look_at:
        return
    try:
        with pooled.cursor() as cursor:
            cursor.execute(f"select bool_or(session is null) from runs_sweep as it where {_IS_OVER}")
            (is_new,) = cursor.fetchone()
        if is_new is not None or started > _clock.tidy_at:
            _clock.tidy_at = started + TIDY_SECONDS
            _take_turn(is_new)
    finally:
        _clock.look_at = time.monotonic() + max(REST, (time.monotonic() - started) * REST_FACTOR)


def _take_turn(is_new: bool | None) -> None:
    with contextlib.suppress(UnavailableError), _connected() as connection:  # the request stays
        if connection.execute(f"select pg_try_advisory_lock({_TURN})").fetchall()[0][0]:
            if is_new is None:
                _unpin(connection)
            else:
                _sweep(connection, False, is_new)


@contextlib.contextmanager
def _connected() -> Iterator[Connection]:
    """A session of its own, which takes the lock and the temporary tables with it."""
    try:
        with psycopg.connect(settings.DATABASE_URL, autocommit=True) as connection:
            connection.execute("set jit = off")
            locks.end_when_silent(connection)
            yield connection
    except (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout) as error:
        raise UnavailableError(f"The database could not be swept: {str(error).splitlines()[0]}") from error


def _sweep(connection: Connection, dry_run: bool, follows_up: bool) -> SweepResult:
    if not dry_run:
        _purge_left_over()
    requests = [key for (key,) in connection.execute(f"select id from runs_sweep as it where {_IS_OVER}")]
    holders = _find_garbage(connection)
    if dry_run:
        blobs, size = connection.execute("select count(*), coalesce(sum(size), 0) from garbage").fetchall()[0]
        return SweepResult(blobs, size, bool(holders))
    batches = connection.execute("select distinct batch from garbage").fetchall()
    removed = [_remove(connection, batch) for (batch,) in batches]
    connection.execute("delete from runs_sweep where id = any(%s)", [requests])
    if follows_up:  # only once, or a busy server would sweep for ever
        connection.execute("insert into runs_sweep (session) select unnest(%s::int[])", [list(holders)])
    return SweepResult(sum(blobs for blobs, _ in removed), sum(size for _, size in removed), bool(holders))


def _purge_left_over() -> None:
    """A run and its last fork that are deleted at the same moment each see the other still there."""
    hidden = Run.objects.filter(is_deleted=True, forks=None).exclude(status=Status.DRAFT)
    for run in hidden.only("replay"):
        if not run.replay.get("is_test"):  # `replay` hides its runs from the start
            with transaction.atomic():
                deletion.purge(run.id)


def _unpin(connection: Connection) -> None:
    """Never beside a sweep, whose snapshot may be older than the last rows of these sessions."""
    connection.execute(f"delete from runs_pin as it where {_IS_OVER}")


def _find_garbage(connection: Connection) -> set[int]:
    """Fills the table `garbage`, and returns the sessions that alone keep some blob."""
    _unpin(connection)
    (began,) = connection.execute("select now()").fetchall()[0]
    connection.execute("create temporary table sessions as select pid, backend_start from pg_stat_activity")
    with connection.transaction():
        connection.execute("set transaction isolation level repeatable read")
        used_blobs.mark_named(connection)
        connection.execute("analyze marked")
        held = connection.execute(_HELD, [began]).fetchall()
        used_blobs.mark(connection, {digest for _, digest in held})
        connection.execute(_GARBAGE)
        connection.execute("create temporary table known_pins as select id from runs_pin")
    connection.execute("create index on garbage (batch); analyze garbage, known_pins")
    return {session for session, _ in held}


def _remove(connection: Connection, batch: int) -> tuple[int, int]:
    for _ in range(LOCK_TRIES):
        with contextlib.suppress(psycopg.errors.LockNotAvailable), connection.transaction():
            connection.execute("set local lock_timeout = '100ms'; set local synchronous_commit = off")
            connection.execute("lock table runs_pin in share mode")
            blobs, size = connection.execute(_REMOVE, [batch, batch]).fetchall()[0]
            return blobs, size
        time.sleep(0.2)  # steps queue behind a lock that waits
    raise UnavailableError("A process has been storing values for too long, so some space is still taken. Try again.")
