"""The threads and open files of this process, which a copy of it would lose or share. It needs Linux."""

from __future__ import annotations

import contextlib
import os
import posix


def lasting_threads() -> list[str]:
    """Their ids, with the caller's. NumPy's own end at a fork, and start again when needed, so it forks once."""
    if len(posix.listdir("/proc/self/task")) > 1:
        if not (pid := os.fork()):
            os._exit(0)
        os.waitpid(pid, 0)
    return posix.listdir("/proc/self/task")


def open_files() -> dict[str, str]:
    """What each descriptor leads to."""
    found = {}
    for descriptor in posix.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            found[descriptor] = posix.readlink(f"/proc/self/fd/{descriptor}")
    return found
