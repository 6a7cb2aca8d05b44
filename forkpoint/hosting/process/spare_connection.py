"""A connection that a spare process opens while it has nothing to do, so that its run need not wait for one."""

from __future__ import annotations

import contextlib
import select

import psycopg

from forkpoint.store.postgres.connection import Database


class SpareConnection:
    def __init__(self, address: str) -> None:
        self._address = address
        self._database: Database | None = None

    def prepare(self) -> None:
        if self._database is None:
            with contextlib.suppress(psycopg.Error):  # whoever needs it will meet that error
                database = Database(self._address)
                database.warm_up()
                self._database = database

    def take(self) -> Database:
        """An idle connection has nothing to read, unless the server has ended it."""
        database, self._database = self._database, None
        if database and not database.connection.closed and not select.select([database.connection], [], [], 0)[0]:
            return database
        if database:
            database.connection.close()
        return Database(self._address)

    def give_back(self, database: Database) -> None:
        """For the fork that it has stored to run on."""
        self._database = database
