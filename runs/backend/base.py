"""Django's PostgreSQL backend, but it does not wait for a database that is known to be away."""

from __future__ import annotations

import time
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import PoolClosed, PoolTimeout

from runs import availability, locks

PATIENCE = 30


class DatabaseWrapper(base.DatabaseWrapper):
    def _configure_connection(self, connection: psycopg.Connection[Any]) -> bool:
        must_commit: bool = super()._configure_connection(connection)  # type: ignore[misc]
        if locks.IS_WEB.is_set():
            locks.limit_web_session(connection)
        return must_commit

    def get_new_connection(self, conn_params: Any) -> Any:
        """In short tries: a pool sleeps ever longer between dead connections, and may be replaced meanwhile."""
        deadline = time.monotonic() + PATIENCE
        while not availability.AWAY.is_set():
            try:
                return super().get_new_connection(conn_params)
            except (PoolTimeout, PoolClosed):
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        raise psycopg.OperationalError("The database does not answer.")
