"""The right to write to one run. Every write checks that this process still holds it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

import psycopg

from .. import notices
from ..approvals.policy import Policy
from ..masking import SECRETS
from .database import Database


@dataclass(frozen=True)
class Wishes:
    """What the user has asked of the run, and how far it is, as of this transaction."""

    pause: bool
    breakpoints: list[str]
    head: int | None


@dataclass(frozen=True)
class RunRow:
    id: str
    agent: str
    family: str
    config: dict[str, Any]
    context: Any
    forked_at: int | None
    inherits: list[list[Any]]
    journal: list[int]
    store_view: list[list[Any]] | None
    policy: Policy

    @classmethod
    def read(cls, database: Database, run: str) -> RunRow:
        row = database.rows("select * from runs_run where id = %s", run)[0]
        if row["parent_id"]:
            cls.read(database, str(row["parent_id"]))  # an inherited state may hold a key that the fork has replaced
        config, context = json.loads(row["config"]), json.loads(row["context"])
        SECRETS.learn_settings("config", config)
        SECRETS.learn_settings("context", context)
        policy = Policy.of(json.loads(row["approve"]), row["required"])
        inherits, journal, view = (json.loads(row[column]) for column in ("inherits", "journal", "store_view"))
        return cls(
            run, row["agent"], str(row["family"]), config, context, row["forked_at"], inherits, journal, view, policy
        )


class Recorder:
    def __init__(self, database: Database, run: RunRow, holder: str, leave: Callable[[str], NoReturn]) -> None:
        self.database, self.run = database, run
        self._holder, self._leave = holder, leave

    @contextmanager
    def commit(self, groups: str | None = None, durable: bool = True) -> Iterator[Wishes]:
        """A transaction that wakes the run's pages, or these groups.

        It never raises a database error, which the agent could catch and carry on unrecorded.
        """
        try:
            with self.database.transaction():
                held = self.database.rows(
                    "select pause, breakpoints, head, set_config('synchronous_commit', %s, true)"
                    " from runs_run where id = %s and holder = %s for no key update",
                    "on" if durable else "off",
                    self.run.id,
                    self._holder,
                )
                if not held:
                    raise _DismissedError
                yield Wishes(held[0]["pause"], held[0]["breakpoints"], held[0]["head"])
                if groups != "":
                    self.database.rows("select pg_notify(%s, %s)", notices.PAGES, groups or self.page)
        except _DismissedError:
            self._leave("")
        except psycopg.Error as error:
            self._leave(f"The run could not be recorded: {error}")

    @property
    def page(self) -> str:
        return notices.run_group(self.run.id)

    def change_status(self) -> Any:
        """The transaction for a change that the list of runs and the family's pages show too."""
        return self.commit(notices.status_groups(self.run.id, self.run.family))

    def wishes(self) -> Wishes:
        with self.commit("") as wishes:
            return wishes

    def set(self, **values: Any) -> None:
        self.database.update("runs_run", self.run.id, **values)

    def add(self, table: str, **values: Any) -> Any:
        return self.database.insert(table, run_id=self.run.id, **values)


class _DismissedError(Exception):
    """The run was cancelled or deleted, or another process has it."""
