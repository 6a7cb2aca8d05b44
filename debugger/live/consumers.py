"""A socket says what it last saw, and gets the rest as the same fragments that painted the page."""

from __future__ import annotations

import asyncio
import logging
import time
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.html import format_html

from debugger.live.socket_access import TRY_AGAIN_LATER
from debugger.parameters import integer
from debugger.showing import agent_version, run_list, run_page, timeline_rows
from forkpoint.errors import NotFoundError
from forkpoint.store.postgres import notify_channels
from runs.models import Run
from runs.queries import runs

logger = logging.getLogger(__name__)

FOLLOWING_SECONDS = 2
_rows_sent_at: dict[str, float] = {}  # by channel


class PageConsumer(AsyncWebsocketConsumer):
    pace = 0.02  # the least time between two messages
    has_more = False  # after this message, at once

    async def connect(self) -> None:
        self.person = self.scope["person"]
        self.query = QueryDict(self.scope["query_string"])
        self._due, self._sent = asyncio.Event(), dict[str, str]()
        self._sender: asyncio.Task[None] | None = None
        self.groups = await database_sync_to_async(self.listens_to, thread_sensitive=False)()
        for group in self.groups:
            await self.channel_layer.group_add(group, self.channel_name)
        await self.accept()
        self._due.set()
        self._sender = asyncio.create_task(self._keep_sending())

    async def disconnect(self, code: int) -> None:
        if self._sender:
            self._sender.cancel()

    async def dispatch(self, message: dict[str, Any]) -> None:
        """Channels would first visit another thread, to tidy connections that waking does not use."""
        await (self.wake(message) if message["type"] == "wake" else super().dispatch(message))

    async def wake(self, event: dict[str, Any]) -> None:
        self._due.set()

    def listens_to(self) -> list[str]:
        raise NotImplementedError

    def news(self) -> str:
        raise NotImplementedError

    def region(self, name: str, template: str, context: dict[str, Any]) -> str:
        """A part of the page, if it differs from what was last sent."""
        html = render_to_string(template, {**context, "person": self.person})
        if self._sent.get(name) == html:
            return ""
        self._sent[name] = html
        return format_html('<hx-partial hx-target="#{}" hx-swap="innerMorph">{}</hx-partial>', name, html)

    async def _keep_sending(self) -> None:
        try:
            while await self._due.wait():
                self._due.clear()
                if message := await database_sync_to_async(self.news, thread_sensitive=False)():
                    await self.send(message.encode("utf-8", "backslashreplace").decode())
                if self.has_more:
                    self._due.set()
                else:
                    await asyncio.sleep(self.pace)
        except OSError:
            pass  # the page has gone
        except Exception:
            logger.exception("A page could not be updated. It will connect again.")
            await self.close(TRY_AGAIN_LATER)


class RunsConsumer(PageConsumer):
    pace = 0.25

    def listens_to(self) -> list[str]:
        return [notify_channels.RUNS, notify_channels.AGENTS]

    def news(self) -> str:
        return self.region("runs", "runs/table.html", run_list.context(self.query))


class RunConsumer(PageConsumer):
    _is_stale = True
    _standing: tuple[Any, dict[str, Any]] = "", {}

    def listens_to(self) -> list[str]:
        self._key, self._seen = self.scope["url_route"]["kwargs"]["key"], integer(self.query.get("after"), -1)
        family = runs.visible().filter(pk=self._key).values_list("family", flat=True).first()
        return [notify_channels.run_group(self._key), notify_channels.family_group(family), notify_channels.AGENTS]

    async def wake(self, event: dict[str, Any]) -> None:
        self._is_stale |= event["group"] != notify_channels.run_group(self._key)
        await super().wake(event)

    async def disconnect(self, code: int) -> None:
        await super().disconnect(code)
        _rows_sent_at.pop(self.channel_name, None)

    def news(self) -> str:
        is_stale, self._is_stale = self._is_stale, False
        try:
            run = runs.get(self._key)
        except NotFoundError:
            self.has_more = False
            return self.region("heading", "run/deleted.html", {})
        # Rows stop at the head that was read with the status, so the two always agree.
        rows = timeline_rows.rows_after(run, self._seen)
        added = render_to_string("run/rows.html", {"run": run, "rows": rows}) if rows else ""
        if rows:
            _rows_sent_at[self.channel_name] = time.monotonic()
        self._seen = max(self._seen, -1 if run.head is None else run.head)
        new_rows = (
            format_html('<hx-partial hx-target="#rows" hx-swap="beforeend">{}</hx-partial>', added) if rows else ""
        )
        names, is_stale = ["totals", "tail", "facts", "streams"], is_stale or self._standing[0] != _stage(run)
        self.has_more, self.pace = bool(rows) and is_stale and not self.has_more, 0.05 if rows else 0.01
        if self.has_more:  # a row does not wait for the rest of the page
            self._is_stale = True
            return new_rows
        if is_stale:
            self._standing, names = (
                (_stage(run), run_page.standing_context(run)),
                ["heading", *names, "family", "bisect", "asking", "turn"],
            )
        context = {**self._standing[1], **run_page.step_context(run), "followers": _followers()}
        regions = [self.region(name, f"run/{name}.html", context) for name in names]
        if is_stale:
            version = {"agent_version": agent_version.of(run.agent)}
            regions.append(self.region("agent-version", "run/agent_version.html", version))
        return "".join([new_rows, *regions])


def _followers() -> int:
    """How many pages have just been sent a step. Each will ask for its inspector."""
    since = time.monotonic() - FOLLOWING_SECONDS
    return sum(at > since for at in list(_rows_sent_at.values()))


def _stage(run: Run) -> tuple[Any, ...]:
    """What the run's own process may change in the heading."""
    return run.status, run.pause, run.holdable, run.sandbox_from, run.executor, run.label, run.recorded


class NoConsumer(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()
