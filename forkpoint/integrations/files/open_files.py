"""A file that is open for writing. It can change with no further call that is hooked."""

from __future__ import annotations

import contextlib
import fcntl
import os
import posix
import weakref
from collections.abc import Iterator
from typing import Any

from forkpoint.integrations.files.folder import path_of_descriptor


class OpenFile:
    def __init__(self, descriptor: int) -> None:
        self.descriptor, self._status = descriptor, posix.fstat(descriptor)
        self._wrapper: weakref.ref[Any] | None = None

    def is_open(self) -> bool:
        if self._wrapper and (file := self._wrapper()) is not None:
            with contextlib.suppress(ValueError):  # it was detached from its buffer
                if file.closed and getattr(file, "closefd", True):
                    return False
        try:
            return os.path.samestat(posix.fstat(self.descriptor), self._status)
        except OSError:
            return False

    def wrap_in(self, file: Any) -> None:
        self._wrapper = weakref.ref(file)

    def flush(self) -> None:
        if self._wrapper and (file := self._wrapper()) is not None:
            with contextlib.suppress(OSError, ValueError, RuntimeError):  # the agent meets that in its own next write
                file.flush()

    def is_at_end(self) -> bool:
        return self.is_open() and posix.lseek(self.descriptor, 0, os.SEEK_CUR) == posix.fstat(self.descriptor).st_size

    def go_to_end(self) -> None:
        if self._wrapper and (file := self._wrapper()) is not None:
            file.seek(0, os.SEEK_END)
        else:
            posix.lseek(self.descriptor, 0, os.SEEK_END)


def still_open(found: list[OpenFile]) -> list[OpenFile]:
    """A number that was used again belongs to the later one."""
    return [it for it in {it.descriptor: it for it in found}.values() if it.is_open()]


def for_writing() -> Iterator[tuple[int, str]]:
    """Each descriptor that this process can write to, with its path."""
    for descriptor in map(int, posix.listdir("/dev/fd")):
        with contextlib.suppress(OSError):  # the listing's own is closed by now
            if descriptor > 2 and fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR):
                yield descriptor, path_of_descriptor(descriptor)
