"""Stores outlines of the secrets that a worker and its agents have, so that web processes can mask them."""

from __future__ import annotations

import asyncio
from typing import Any

from django.db.models.functions import Now

from forkpoint.masking import Secrets, key_file, outlines
from forkpoint.masking.outlines import Outline
from forkpoint.text import printable
from runs.models import SecretOutline
from runs.worker.transactions import retried_transaction

MOST_OF_A_NAME = 50  # values, the newest, for one agent
LONGEST_NAME = 100
ANY_AGENT = ""


class SecretPublisher:
    def __init__(self) -> None:
        self._published: set[tuple[str, Outline]] = set()
        self._storing: set[asyncio.Task[None]] = set()

    def publish_environment(self) -> None:
        secrets = Secrets(key_file.load())
        secrets.learn_environment()
        self.publish(ANY_AGENT, outlines.of(secrets))

    def publish(self, agent: str, found: list[Any]) -> None:
        """It does not wait, since the worker must go on hearing its processes while the database is away."""
        given = (Outline(name[:LONGEST_NAME], *rest) for name, *rest in found)
        if new := [it for it in given if self._published.isdisjoint([(agent, it), (ANY_AGENT, it)])]:
            self._published.update((agent, it) for it in new)
            self._storing.add(task := asyncio.create_task(_store(agent, new)))
            task.add_done_callback(self._storing.discard)

    async def stored(self) -> None:
        """Waits for all that has been published so far."""
        if self._storing:
            await asyncio.wait(self._storing)


@retried_transaction
def _store(agent: str, new: list[Outline]) -> None:
    key = key_file.load()[0]
    for sealed, name in sorted((it.sealed(key), printable(it.name)) for it in new):
        SecretOutline.objects.update_or_create({"name": name, "published_at": Now()}, agent=agent, sealed=sealed)
        newest_first = SecretOutline.objects.filter(agent=agent, name=name).order_by("-published_at", "-id")
        SecretOutline.objects.filter(pk__in=newest_first[MOST_OF_A_NAME:]).delete()
