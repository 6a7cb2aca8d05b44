"""Ends a process when this one dies, however busy it is."""

from __future__ import annotations

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def watching(target: int | None) -> Iterator[None]:
    """A negative target is a process group. A shell waits for its input to close."""
    command = ["/bin/sh", "-c", 'read line || kill -9 "$0"', str(target)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, env={}, start_new_session=True
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()
