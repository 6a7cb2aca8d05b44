"""Ties a process's life to its parent's, where the system can."""

from __future__ import annotations

import ctypes
import sys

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
