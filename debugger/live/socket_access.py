"""Checks who opens each websocket. Every socket comes through here."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Any

from channels.db import database_sync_to_async
from channels.layers import get_channel_layer
from django.db import DatabaseError, InterfaceError

from debugger import access
from debugger.accounts.roles import Person
from forkpoint.store.postgres import notify_channels

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

SIGNED_OUT = 4001
NEW_ROLE = 4002
TRY_AGAIN_LATER = 4013
TRUST_SECONDS = 5


def admitting(inner: Application) -> Application:
    """A consumer finds its person in the scope. Anyone signed in may listen, and only a developer is heard."""

    async def admit(scope: Message, receive: Receive, send: Send) -> None:
        visit, layer = _Visit(scope, receive, send), get_channel_layer()
        channel = await layer.new_channel()
        await layer.group_add(notify_channels.ACCESS, channel)  # first, so that no change falls between the two
        try:
            if await visit.is_allowed():
                watching = asyncio.create_task(visit.watch(lambda: layer.receive(channel)))
                try:
                    await inner({**scope, "person": visit.person}, visit.receive, visit.send)
                finally:
                    watching.cancel()
        finally:
            await layer.group_discard(notify_channels.ACCESS, channel)

    return admit


class _Visit:
    def __init__(self, scope: Message, receive: Receive, send: Send) -> None:
        self._headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        self._session, self._receive, self._send = scope["session"].session_key, receive, send
        self._is_closed, self._asked_at = False, 0.0
        self.person: Person | None = None

    async def is_allowed(self) -> bool:
        """Closes the socket if not, with a code that tells the page why."""
        self._asked_at = time.monotonic()
        ask = database_sync_to_async(access.person_at_socket, thread_sensitive=False)
        try:
            person = await ask(self._headers, self._session)
        except (DatabaseError, InterfaceError):
            await self._close(TRY_AGAIN_LATER)
            return False
        self.person = self.person or person
        if person is None or person != self.person:
            await self._close(NEW_ROLE if person else SIGNED_OUT)
        return not self._is_closed

    async def watch(self, change: Receive) -> None:
        while await change() and await self.is_allowed():
            pass

    async def receive(self) -> Message:
        while (message := await self._receive())["type"] == "websocket.receive":
            if self.person and self.person.may_develop and await self.is_allowed():
                break
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "websocket.close":
            await self._close(message.get("code", 1000))
        elif not self._is_closed and (message["type"] != "websocket.send" or await self._is_still_allowed()):
            await self._send(message)

    async def _is_still_allowed(self) -> bool:
        """`watch` hears of every change at once, so this is only for a session that runs out."""
        return time.monotonic() - self._asked_at < TRUST_SECONDS or await self.is_allowed()

    async def _close(self, code: int) -> None:
        if not self._is_closed:
            self._is_closed = True
            with contextlib.suppress(OSError):  # the page has gone
                await self._send({"type": "websocket.close", "code": code})
