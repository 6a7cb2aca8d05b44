"""Reads a file without ending this process's locks on it, as closing any of its descriptors would."""

from __future__ import annotations

import _io
import fcntl
import os
import posix
import struct
import sys
import threading
from contextlib import suppress

_F_OFD_GETLK, _FLOCK = 36, "hhqqi4x"  # Linux's. Unlike F_GETLK, it finds the caller's own locks too
_kept: dict[tuple[int, int], int] = {}  # by the device and the inode, each open until its file has no lock
_LOCKS = [threading.RLock()]


def read(located: str, most: int) -> bytes:
    """Its first bytes."""
    status = posix.stat(located)
    with _LOCKS[0]:
        for key in [key for key, it in _kept.items() if _key_of(it) != key]:  # the program has closed it
            del _kept[key]
        if (key := (status.st_dev, status.st_ino)) not in _kept:
            descriptor = posix.open(located, os.O_RDONLY | os.O_CLOEXEC)
            _kept[key := _key_of(descriptor) or key] = descriptor
        try:
            with _io.open(_kept[key], "rb", closefd=False) as file:
                file.seek(0)
                return file.read(min(most, posix.fstat(_kept[key]).st_size))
        finally:
            for key in [key for key, it in _kept.items() if not _is_locked(it)]:
                posix.close(_kept.pop(key))


def _key_of(descriptor: int) -> tuple[int, int] | None:
    with suppress(OSError):
        status = posix.fstat(descriptor)
        return status.st_dev, status.st_ino
    return None


def _is_locked(descriptor: int) -> bool:
    """Where the system cannot tell, any other descriptor of the file may have a lock."""
    with suppress(OSError):
        if sys.platform == "linux":
            answer = fcntl.fcntl(descriptor, _F_OFD_GETLK, struct.pack(_FLOCK, fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
            return bool(struct.unpack(_FLOCK, answer)[0] != fcntl.F_UNLCK)
        others = set(map(int, posix.listdir("/dev/fd"))) - {descriptor}
        return _key_of(descriptor) in map(_key_of, others)
    return False


def _start_afresh() -> None:
    """In a forked child, which has none of its parent's locks, and would share the place in each file."""
    _LOCKS[0] = threading.RLock()
    _kept.clear()


os.register_at_fork(after_in_child=_start_afresh)
