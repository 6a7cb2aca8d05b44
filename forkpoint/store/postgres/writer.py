"""The right to write to one run. Every write checks that this process still holds it."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import sql

from forkpoint.approvals.policy import ApprovalPolicy
from forkpoint.errors import MissingSecretError
from forkpoint.hosting.process.outage_policy import GiveWayPolicy
from forkpoint.hosting.process.worker_socket import WorkerSocket
from forkpoint.masking import RESTORER, SECRETS, sealed_text
from forkpoint.replay.replay_options import ReplayOptions
from forkpoint.store.postgres import notices, outages
from forkpoint.store.postgres.connection import Database

_HOLDING = sql.SQL(
    "select pause, breakpoints, head, break_when, set_config('synchronous_commit', {}, true)"
    " from runs_run where id = {} and holder = {} for no key update"
)
RETRY_SECONDS = 0.5
FRESH_SECONDS = 0.5  # less than it takes another worker to get a run


@dataclass(frozen=True)
class RunControls:
    """What the user has asked of the run, and how far it is, as of this transaction."""

    pause: bool
    breakpoints: list[str]
    head: int | None
    break_when: str


@dataclass(frozen=True)
class RunRow:
    id: str
    agent: str
    family: str
    config: dict[str, Any]
    context: Any
    parent: str | None
    forked_at: int | None
    inherits: list[list[Any]]
    journal: list[int]
    store_view: list[list[Any]] | None
    policy: ApprovalPolicy
    replay: ReplayOptions
    is_sandboxed: bool
    stream_tokens: bool | None

    @classmethod
    def read(cls, database: Database, run: str) -> RunRow:
        row = database.rows("select * from runs_run where id = %s", run)[0]
        if row["parent_id"]:
            cls.read(database, str(row["parent_id"]))  # an inherited state may hold a key that the fork has replaced
        config, context = json.loads(row["config"]), json.loads(row["context"])
        for part, settings in (("config", config), ("context", context)):
            with suppress(MissingSecretError):  # if the run needs it, opening its agent says so
                SECRETS.learn_settings(part, sealed_text.opened(settings))
        RESTORER.choices = row["secret_choices"]
        policy = ApprovalPolicy.of(json.loads(row["approve"]), row["required"])
        inherits, journal, view = (json.loads(row[column]) for column in ("inherits", "journal", "store_view"))
        return cls(
            run,
            row["agent"],
            str(row["family"]),
            config,
            context,
            row["parent_id"] and str(row["parent_id"]),
            row["forked_at"],
            inherits,
            journal,
            view,
            policy,
            ReplayOptions.of(json.loads(row["replay"])),
            row["sandbox_from"] is not None,
            row["stream_tokens"],
        )


class Recorder:
    def __init__(self, database: Database, run: RunRow, holder: str, wire: WorkerSocket) -> None:
        self.database, self.run, self.retreat = database, run, GiveWayPolicy(wire)
        self._wire = wire
        self._is_in_commit = False
        self._holding = {
            durable: _HOLDING.format("on" if durable else "off", run.id, holder).as_string()
            for durable in (True, False)
        }

    @contextmanager
    def commit(self, groups: str | None = None, durable: bool = True) -> Iterator[RunControls]:
        """A transaction that wakes the run's pages, or these groups.

        It never raises a database error, which the agent could catch and carry on unrecorded.
        """
        self.retreat.give_up_enclosing()
        is_outermost = True
        try:
            with self.database.lock:
                is_outermost = not self._is_in_commit
                with self._own_transaction(groups, durable or not is_outermost) as wishes:
                    yield wishes
        except (psycopg.Error, _DismissedError) as error:
            if not is_outermost:
                raise  # a thread that stopped here would keep the connection's lock
            self._leave_unless_outage(error)
            self.retreat.stop()

    def insist(self, write: Callable[[Database], None], durable: bool) -> None:
        """Commits this even if it has to wait for the database. `write` may be called again, on a new connection."""
        with self.retreat.awaiting():
            try:
                with self.database.lock, self._own_transaction(None, durable):
                    write(self.database)
                return
            except (psycopg.Error, _DismissedError) as error:
                self._leave_unless_outage(error)
            while not self._has_written_anew(write):
                time.sleep(RETRY_SECONDS)
        try:
            asyncio.get_running_loop()  # other calls may need this thread in order to end
        except RuntimeError:
            self.retreat.stop()

    def confirm(self, asked_at: float) -> None:
        """A process that was suspended since it asked may have lost the run without knowing."""
        for _ in range(3):  # on a slow connection no answer is ever fresh
            if time.monotonic() - asked_at > FRESH_SECONDS:
                asked_at = time.monotonic()
                self.wishes()

    def _has_written_anew(self, write: Callable[[Database], None]) -> bool:
        try:
            database = Database(self.database.address)
            with database.connection, self._transaction(database, None, True):
                write(database)
        except (psycopg.Error, _DismissedError) as error:
            self._leave_unless_outage(error)
            return False
        return True

    def _leave_unless_outage(self, error: Exception) -> None:
        if isinstance(error, _DismissedError):
            self._wire.leave()
        if not outages.is_outage(error):
            self._wire.leave(f"The run could not be recorded: {error}")
        self.retreat.begin(error)

    @contextmanager
    def _own_transaction(self, groups: str | None, durable: bool) -> Iterator[RunControls]:
        """Call it with the connection's lock."""
        was_in_commit, self._is_in_commit = self._is_in_commit, True
        try:
            with self._transaction(self.database, groups, durable) as wishes:
                yield wishes
        except psycopg.Error as error:
            if not was_in_commit:
                self.database.connection.close()  # a later commit could refer to values that went with this one
                self._leave_unless_outage(error)  # before another thread finds only a closed connection
            raise
        finally:
            self._is_in_commit = was_in_commit

    @contextmanager
    def _transaction(self, database: Database, groups: str | None, durable: bool) -> Iterator[RunControls]:
        with database.transaction(self._holding[durable]) as held:
            if not held:
                raise _DismissedError
            yield RunControls(held[0]["pause"], held[0]["breakpoints"], held[0]["head"], held[0]["break_when"])
            if groups != "":
                database.later("select pg_notify(%s, %s)", notices.PAGES, groups or self.page)

    @property
    def page(self) -> str:
        return notices.run_group(self.run.id)

    def change_status(self) -> Any:
        """The transaction for a change that the list of runs and the family's pages show too."""
        return self.commit(notices.status_groups(self.run.id, self.run.family))

    def wishes(self) -> RunControls:
        with self.commit("") as wishes:
            return wishes

    def set(self, **values: Any) -> None:
        self.database.update("runs_run", self.run.id, **values)

    def add(self, table: str, **values: Any) -> Any:
        return self.database.insert(table, run_id=self.run.id, **values)


class _DismissedError(Exception):
    """The run was cancelled or deleted, or another process has it."""
