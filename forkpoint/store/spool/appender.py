"""Appends one process's batches to a spool, under a cap on the size of the whole spool."""

from __future__ import annotations

import errno
import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from forkpoint.store.spool import folders

LARGEST_PART = 8 << 20
LOOK_EVERY = 1.0  # seconds, at the size of the spool, which other processes add to and a server takes from


class Appender:
    def __init__(self, spool: Path) -> None:
        self._spool = spool
        self.folder = spool / f"{time.time_ns():020}-{os.getpid()}"
        self._alive: tuple[int, os.stat_result] | None = None
        self._part = self._part_size = self._size = 0
        self._looked_at = float("-inf")

    def append(self, batch: bytes, cap: int | None) -> None:
        """Raises OSError unless all of it was written. No file is kept open for writing: a program may close any."""
        if not (self._alive and self.folder.is_dir()):
            self._make_folder()
        if cap is not None:
            self._check_room(len(batch), cap)
        try:
            with open(self._path(), "ab", opener=_private) as file:
                file.write(batch)
        except OSError:
            self._part, self._part_size = self._part + 1, 0  # nothing may follow half a batch
            raise
        self._part_size, self._size = self._part_size + len(batch), self._size + len(batch)
        if cap is not None and self._part_size > min(LARGEST_PART, cap // 8):
            with suppress(OSError):
                self._next_part()

    def let_go(self) -> None:
        """For a forked child, which would otherwise keep its parent alive in the eyes of the server."""
        if self._alive:
            (descriptor, status), self._alive = self._alive, None
            with suppress(OSError):
                if os.path.samestat(os.fstat(descriptor), status):
                    os.close(descriptor)

    def _check_room(self, wanted: int, cap: int) -> None:
        if time.monotonic() - self._looked_at > LOOK_EVERY:
            self._size, self._looked_at = folders.size(self._spool), time.monotonic()
        if self._size + wanted > cap:
            if self._part_size:
                self._next_part()
            raise OSError(errno.EFBIG, f"The spool has reached its {cap / (1 << 20):g} MB (FORKPOINT_SPOOL_MB)")

    def _next_part(self) -> None:
        """Only once there is a later part can the last one be removed."""
        self._part, self._part_size = self._part + 1, 0
        self._path().touch(0o600)

    def _path(self) -> Path:
        return self.folder / f"{self._part:08}{folders.SUFFIX}"

    def _make_folder(self) -> None:
        """It gets its name only once it is locked, so that nobody takes the process for dead."""
        self.let_go()
        self._spool.mkdir(0o700, parents=True, exist_ok=True)
        draft = self.folder.with_name(f".{self.folder.name}")
        draft.mkdir(0o700, exist_ok=True)
        descriptor = _private(draft / folders.ALIVE, os.O_CREAT | os.O_RDWR | os.O_CLOEXEC)
        self._alive, self._part = (descriptor, os.fstat(descriptor)), self._part + 1
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        draft.rename(self.folder)


def _private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)
