"""Parsing a user's source again, while their other threads run."""

from __future__ import annotations

import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_lock = threading.RLock()  # in early releases of Python 3.11 and 3.12, `ast.parse` can fail if two threads are in it


@contextmanager
def quietly(path: str) -> Iterator[None]:
    """Drops the compiler's warnings about that file in this block. The program got them when it imported the file.

    `catch_warnings` would silence every thread, and where two overlap, it leaves the filters changed for good.
    """
    filters: list[object] = vars(warnings)["filters"]
    own = ("ignore", None, Warning, re.compile(re.escape(path.removesuffix(".py"))), 0)
    with _lock:
        filters.insert(0, own)
        try:
            yield
        finally:
            with suppress(ValueError):  # the program has reset them
                filters.remove(own)


def _start_afresh() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_start_afresh)
