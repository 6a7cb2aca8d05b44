"""Transactions on one run. Each locks the run's row, and checks that this process still holds the run."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psycopg
from psycopg import sql

from forkpoint.store.postgres import notify_channels, outages
from forkpoint.store.postgres.connection import Database
from forkpoint.store.protocols import FailurePolicy, PagesToWake
from forkpoint.store.runs import RunControls, RunRecord

_HOLDING = sql.SQL(
    "select pause, breakpoints, head, break_when, set_config('synchronous_commit', {}, true)"
    " from runs_run where id = {} and holder = {} for no key update"
)
RETRY_SECONDS = 0.5
FRESH_SECONDS = 0.5  # less than it takes another worker to get a run


class RunLock:
    def __init__(self, database: Database, run: RunRecord, holder: str, policy: FailurePolicy) -> None:
        self.database, self._policy, page = database, policy, notify_channels.run_group(run.id)
        self._groups = {
            PagesToWake.RUN: page,
            PagesToWake.RUN_AND_LIST: f"{page} {notify_channels.RUNS}",
            PagesToWake.EVERYONE: notify_channels.status_groups(run.id, run.family),
        }
        self._is_in_commit = False
        database.after_error = self._check  # a failed read must not reach the agent either
        self._holding = {
            durable: _HOLDING.format("on" if durable else "off", run.id, holder).as_string()
            for durable in (True, False)
        }

    @contextmanager
    def commit(self, wakes: PagesToWake = PagesToWake.RUN, durable: bool = True) -> Iterator[RunControls]:
        self._policy.give_up_enclosing()
        is_outermost = True
        try:
            with self.database.lock:
                is_outermost = not self._is_in_commit
                with self._own_transaction(wakes, durable or not is_outermost) as controls:
                    yield controls
        except (psycopg.Error, _DismissedError) as error:
            if not is_outermost:
                raise  # a thread that stopped here would keep the connection's lock
            self._leave_unless_outage(error)
            self._policy.stop()

    def insist(self, write: Callable[[Database], None], durable: bool) -> None:
        """Commits this even if it has to wait for the database. `write` may be called again, on a new connection."""
        with self._policy.protecting():
            if self.attempt(write, durable):
                return
            while not self._has_written_anew(write):
                time.sleep(RETRY_SECONDS)
        try:
            asyncio.get_running_loop()  # other calls may need this thread in order to end
        except RuntimeError:
            self._policy.stop()

    def attempt(self, write: Callable[[Database], None], durable: bool) -> bool:
        """Commits this unless the database is away. The calls around the caller can then still end."""
        try:
            with self.database.lock, self._own_transaction(PagesToWake.RUN, durable):
                write(self.database)
        except (psycopg.Error, _DismissedError) as error:
            self._leave_unless_outage(error)
            return False
        return True

    def confirm(self, asked_at: float) -> None:
        """A process that was suspended since it asked may have lost the run without knowing."""
        for _ in range(3):  # on a slow connection no answer is ever fresh
            if time.monotonic() - asked_at > FRESH_SECONDS:
                asked_at = time.monotonic()
                self._check()

    def _check(self) -> None:
        """Returns only if the database answers, and this process still holds the run."""
        with self.commit(PagesToWake.NOBODY):
            pass

    def _has_written_anew(self, write: Callable[[Database], None]) -> bool:
        try:
            database = Database(self.database.address)
            with database.connection, self._transaction(database, PagesToWake.RUN, True):
                write(database)
        except (psycopg.Error, _DismissedError) as error:
            self._leave_unless_outage(error)
            return False
        return True

    def _leave_unless_outage(self, error: Exception) -> None:
        if isinstance(error, _DismissedError):
            self._policy.leave()
        if not outages.is_outage(error):
            self._policy.leave(f"The run could not be recorded: {error}")
        self._policy.on_outage(error)

    @contextmanager
    def _own_transaction(self, wakes: PagesToWake, durable: bool) -> Iterator[RunControls]:
        """Call it with the connection's lock."""
        was_in_commit, self._is_in_commit = self._is_in_commit, True
        try:
            with self._transaction(self.database, wakes, durable) as controls:
                yield controls
        except psycopg.Error as error:
            if not was_in_commit:
                self.database.connection.close()  # a later commit could refer to values that went with this one
                self._leave_unless_outage(error)  # before another thread finds only a closed connection
            raise
        finally:
            self._is_in_commit = was_in_commit

    @contextmanager
    def _transaction(self, database: Database, wakes: PagesToWake, durable: bool) -> Iterator[RunControls]:
        with database.transaction(self._holding[durable]) as held:
            if not held:
                raise _DismissedError
            yield RunControls(held[0]["pause"], held[0]["breakpoints"], held[0]["head"], held[0]["break_when"])
            if groups := self._groups.get(wakes):
                database.later("select pg_notify(%s, %s)", notify_channels.PAGES, groups)


class _DismissedError(Exception):
    """The run was cancelled or deleted, or another process has it."""
