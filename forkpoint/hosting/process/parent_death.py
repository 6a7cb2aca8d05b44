"""Ties a process's life to its parent's, where the system can."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import signal
import sys
from collections.abc import Container

_PARENT_DEATH_SIGNAL = 1
_CHILD_SUBREAPER = 36
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


def end_with_parent(signal_number: int) -> None:
    if _LIBC:
        _LIBC.prctl(_PARENT_DEATH_SIGNAL, signal_number, 0, 0, 0)


def adopt_orphans() -> None:
    """Keeps every process started from here a descendant, so that a hard stop finds it."""
    if _LIBC:
        _LIBC.prctl(_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_orphans(own: Container[int] = ()) -> bool:
    """Kills the children of this process but `own`, and says if there were any. Theirs are adopted in turn."""
    orphans = [pid for pid in _children() if pid not in own]
    for pid in orphans:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, os.WNOHANG)
    return bool(orphans)


def _children() -> list[int]:
    with contextlib.suppress(OSError), open(f"/proc/self/task/{os.getpid()}/children") as listed:
        return [int(pid) for pid in listed.read().split()]
    return [int(path.split("/")[2]) for path in glob.glob("/proc/[0-9]*/stat") if _parent_in(path) == os.getpid()]


def _parent_in(path: str) -> int | None:
    with contextlib.suppress(OSError, IndexError), open(path, "rb") as status:
        return int(status.read().rpartition(b")")[2].split()[1])
    return None
