"""All that a worker listens for comes over one connection: the one that watches whether the database is there."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable

import procrastinate
import psycopg
from procrastinate.connector import Notify

from runs import availability


@contextlib.asynccontextmanager
async def on(channels: Iterable[str]) -> AsyncIterator[Callable[[], Awaitable[psycopg.Notify]]]:
    """Yields a function that waits for the next notice. It raises OperationalError once some may have been missed."""
    loop, wanted, heard = asyncio.get_running_loop(), set(channels), asyncio.Queue[psycopg.Notify | None]()

    def hear(notice: psycopg.Notify | None) -> None:
        if notice is None or notice.channel in wanted:
            with contextlib.suppress(RuntimeError):  # the loop has ended
                loop.call_soon_threadsafe(heard.put_nowait, notice)

    async def take() -> psycopg.Notify:
        if (notice := await heard.get()) is None:
            raise psycopg.OperationalError("The database does not answer.")
        return notice

    while not availability.is_connected():
        await asyncio.sleep(0.01)
    availability.LISTENERS.add(hear)
    try:
        await asyncio.to_thread(availability.listen, wanted)
        yield take
    finally:
        availability.LISTENERS.discard(hear)


class JobConnector(procrastinate.PsycopgConnector):
    """procrastinate would open a connection for each of its workers to listen on."""

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        wanted = list(channels)
        while True:
            with contextlib.suppress(psycopg.OperationalError):  # its polling finds the jobs that came meanwhile
                async with on(wanted) as take:
                    while notice := await take():
                        await on_notification(channel=notice.channel, payload=notice.payload)
            await asyncio.sleep(availability.RETRY_SECONDS)
