"""A worker is alive for as long as it holds its advisory lock. PostgreSQL ends the session of one that falls silent."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Hashable, Iterable
from typing import Generic, TypeVar

import psycopg
from django.db import connection
from psycopg.conninfo import make_conninfo

from forkpoint import settings
from runs import availability, session_names
from runs.queries.agents import WORKER_LOCKS
from runs.worker import awake_time

K = TypeVar("K", bound=Hashable)

SECONDS = max(1, settings.number("FORKPOINT_LEASE") or 8)
GRACE = min(3, SECONDS)  # for a worker that is alive to connect again


def sign_connections(address: str, worker: int) -> str:
    """Names this process's connections after the worker, and returns an address that does the same."""
    connection.settings_dict["OPTIONS"]["application_name"] = name = f"{session_names.WORKER}{worker}"
    connection.close_pool()  # type: ignore[attr-defined]
    return make_conninfo(availability.impatient(address), application_name=name)


@contextlib.asynccontextmanager
async def taken(address: str, worker: int) -> AsyncIterator[psycopg.AsyncConnection]:
    async with await psycopg.AsyncConnection.connect(address, autocommit=True) as session:
        await session.execute("select set_config('idle_session_timeout', %s, false)", [f"{SECONDS * 1000:.0f}"])
        await session.execute("select pg_advisory_lock(%s, %s)", [WORKER_LOCKS, worker])
        yield session


async def renew(session: psycopg.AsyncConnection) -> None:
    while True:
        await asyncio.sleep(min(1, SECONDS / 4))
        await session.execute("select 1")


class GracePeriod(Generic[K]):
    """Reports only what has been wrong at every check for the whole period.

    Time for which this process was suspended, or waited for the database, does not count.
    """

    def __init__(self) -> None:
        self._amiss_for: dict[K, float] = {}
        self._stopwatch = awake_time.Stopwatch()

    def overdue(self, amiss: Iterable[K]) -> list[K]:
        passed, before = self._stopwatch.lap(), self._amiss_for
        self._amiss_for = {key: before[key] + passed if key in before else 0 for key in amiss}
        return [key for key, seconds in self._amiss_for.items() if seconds >= GRACE]
