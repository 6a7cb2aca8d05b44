"""How a worker uses its database: off the event loop, and waiting out whatever will pass."""

from __future__ import annotations

import asyncio
import functools
import logging
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

from asgiref.sync import sync_to_async
from django.db import close_old_connections, connection, transaction

from forkpoint.store.postgres import outages
from runs import availability

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

FULL_DISK_SECONDS = 2


def retried_transaction(work: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Runs `work` in a thread and a transaction, again after each outage.

    It must be safe to do twice, since a commit's answer can be lost.
    """

    def attempt(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                # Threads that waited for a suspended worker's locks would leave none to end its sessions.
                cursor.execute("set local lock_timeout = '1s'")
                return work(*args, **kwargs)
        finally:
            close_old_connections()

    @functools.wraps(work)
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        has_warned = False
        while True:
            try:
                return await sync_to_async(attempt, thread_sensitive=False)(*args, **kwargs)
            except Exception as error:
                if not outages.is_outage(error):
                    raise
                is_full = outages.is_full_disk(error)
                if is_full and not has_warned:
                    has_warned = True
                    logger.warning("The worker waits for space on the database's disk: %s", outages.reason_of(error))
            await asyncio.sleep(FULL_DISK_SECONDS if is_full else availability.RETRY_SECONDS)

    return run
