"""Tells whether another recorded process, such as a server's next worker, writes to a file while a run holds it.

Each path has a slot in a file that the processes share. A writer puts a new number there, and locks it while it holds
the path. The system unlocks it if the process dies. If the shared file cannot be used, nothing is told.
"""

from __future__ import annotations

import fcntl
import os
import posix
import zlib
from contextlib import suppress
from pathlib import Path

SLOTS, WIDTH = 1 << 20, 8  # the file is sparse

_held: dict[str, bytes | None] = {}  # by path, the number that it put, or None if another process held it then


class SharedSlots:
    folder: Path | None = None
    opened: tuple[int, os.stat_result] | None = None


def hold(path: str) -> None:
    """Call it before the path is read."""
    with suppress(OSError):
        descriptor, at = _slot(path)
        _held[path] = None
        try:  # the lock comes first, so that of two who begin at once, one can tell
            fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, WIDTH, at)
        finally:
            number = _put_number(descriptor, at)
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, WIDTH, at)
        fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, WIDTH, at)
        _held[path] = number


def has_had_other(path: str) -> bool:
    """Call it after the path is read."""
    with suppress(OSError):
        descriptor, at = _slot(path)
        return path in _held and posix.pread(descriptor, WIDTH, at) != _held[path]
    return False


def release(path: str) -> None:
    with suppress(OSError, KeyError):
        del _held[path]
        descriptor, at = _slot(path)
        fcntl.lockf(descriptor, fcntl.LOCK_UN, WIDTH, at)


def announce(path: str) -> None:
    """For a write that is no run's."""
    with suppress(OSError):
        _put_number(*_slot(path))


def _put_number(descriptor: int, at: int) -> bytes:
    posix.pwrite(descriptor, number := os.urandom(WIDTH), at)
    return number


def _slot(path: str) -> tuple[int, int]:
    return _descriptor(), zlib.crc32(os.fsencode(path)) % SLOTS * WIDTH


def _descriptor() -> int:
    """A program may close any, and then use its number for a file of its own."""
    with suppress(OSError):
        if SharedSlots.opened and os.path.samestat(posix.fstat(SharedSlots.opened[0]), SharedSlots.opened[1]):
            return SharedSlots.opened[0]
    assert SharedSlots.folder
    SharedSlots.folder.mkdir(0o700, parents=True, exist_ok=True)
    descriptor = posix.open(SharedSlots.folder / "writers", os.O_CREAT | os.O_RDWR | os.O_CLOEXEC, 0o600)
    SharedSlots.opened = descriptor, posix.fstat(descriptor)
    return descriptor


os.register_at_fork(after_in_child=_held.clear)
