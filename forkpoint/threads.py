"""Runs blocking work for an event loop."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# A paused branch keeps its thread, so the event loop's own small pool would not do.
_THREADS = ThreadPoolExecutor(1024, "forkpoint")


async def in_thread(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, contextvars.copy_context().run, work)
