"""Gives the memory that a large request took back to the system."""

from __future__ import annotations

import ctypes
import gc
import time

import psutil

GROWTH = 16 << 20  # bytes
QUIET_SECONDS = 0.05  # of processor time, between two looks
_M_MMAP_THRESHOLD, _OWN_PAGES_FROM = -3, 1 << 20
_LIBC = ctypes.CDLL(None)


class SpareMemory:
    def __init__(self) -> None:
        self._process = psutil.Process()
        self._size, self._used = self._process.memory_info().rss, time.process_time()
        if hasattr(_LIBC, "malloc_trim"):  # glibc would raise this limit, and each thread would then keep up to 64 MB
            _LIBC.mallopt(_M_MMAP_THRESHOLD, _OWN_PAGES_FROM)

    def give_back(self) -> None:
        """Once the process has grown and is quiet. A request and its answer are in a cycle, so they need collecting."""
        before, self._used = self._used, time.process_time()
        size = self._process.memory_info().rss
        self._size = min(self._size, size)
        if size > self._size + GROWTH and self._used - before < QUIET_SECONDS:
            gc.collect()
            if hasattr(_LIBC, "malloc_trim"):
                _LIBC.malloc_trim(0)
            self._size = self._process.memory_info().rss
