"""Carries PostgreSQL's NOTIFY into Channels. A notice only wakes a socket, which then reads the rows."""

from __future__ import annotations

import asyncio
from typing import Any

import psycopg
from channels.layers import InMemoryChannelLayer

from forkpoint.store.postgres import notify_channels
from runs import availability


class NotifyLayer(InMemoryChannelLayer):
    def __init__(self, database: str, **options: Any) -> None:
        super().__init__(group_expiry=1 << 30, **options)
        self._database = availability.impatient(database)
        self._listener: asyncio.Task[None] | None = None

    async def group_add(self, group: str, channel: str) -> None:
        if self._listener is None or self._listener.done():
            self._listener = asyncio.create_task(self._listen())
        await super().group_add(group, channel)

    async def _listen(self) -> None:
        while True:
            try:
                async with await psycopg.AsyncConnection.connect(self._database, autocommit=True) as connection:
                    await connection.execute(f"listen {notify_channels.PAGES}")
                    await self._wake(list(self.groups))  # for whatever happened while nobody listened
                    async for notice in connection.notifies():
                        await self._wake(notice.payload.split())
            except psycopg.OperationalError:
                await self._wake(list(self.groups))  # a socket that finds no database closes, and its page says so
                await asyncio.sleep(0.25)

    async def _wake(self, groups: list[str]) -> None:
        for group in groups:
            if group in self.groups:
                await self.group_send(group, {"type": "wake", "group": group})
