"""Keeps apart the writes of the requests that share a process, and so a file.

A run holds a path from its write until it has read the outcome. Before anyone else writes there, the run reads that.
If two writes overlap, neither outcome can be told from the other, and each run's is marked.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Protocol

from forkpoint.integrations.files.observing import other_programs
from forkpoint.integrations.files.recorder import Author

PATIENCE = 2  # seconds
MOST_KEPT = 64  # writes that have ended, and may be taken up again


class Run(Protocol):
    """A recorded run, as far as its files go. No method raises."""

    def touch(self, path: str, write: Write) -> None:
        """Reads it, unless it holds it already."""

    def give_way(self, path: str) -> None:
        """Reads the outcome of its writes, and lets go of the path if it can."""

    def mix(self, path: str) -> None:
        """What it finds there next may have someone else's write."""


@dataclass(eq=False)
class Write:
    """One that is about to be made. With no run, it is by the rest of the program."""

    run: Run | None
    author: Author
    paths: list[str]
    appends: bool = False
    is_whole: bool = False  # as in `FileRecorder.changing`
    is_sure: bool = True  # False for a file that a command is given
    is_going_on: Callable[[], object] = lambda: True
    is_closed: bool = False  # the path has been looked at since, so a further write must be announced


class _Lock:
    """It gives up in the end, since a finaliser that runs under it may wait for a thread that waits here."""

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        self._lock = threading.RLock()
        self.is_callers: Callable[[], bool] = self._lock._is_owned  # type: ignore[attr-defined]

    def __enter__(self) -> None:
        if not self._lock.acquire(timeout=PATIENCE):
            raise TimeoutError("Another request's files took too long to read")

    def __exit__(self, *error: object) -> None:
        self._lock.release()


LOCK = _Lock()
HOLDERS: dict[str, set[Run]] = {}
_begun: dict[Write, None] = {}


def begin(write: Write) -> None:
    with LOCK:
        for path in write.paths:
            _make_way(path, write)
        _begun[write] = None


def end(write: Write) -> None:
    _begun.pop(write, None)


def while_at(frame: FrameType) -> Callable[[], bool]:
    """A write that an audit event tells of goes on for as long as its frame stays at its instruction."""
    thread, place = threading.get_ident(), (id(frame), frame.f_code, frame.f_lasti)

    def is_going_on() -> bool:
        found = None if thread == threading.get_ident() else sys._current_frames().get(thread)
        while found and (id(found), found.f_code, found.f_lasti) != place:
            found = found.f_back
        return found is not None

    return is_going_on


def going_on(path: str) -> list[Write]:
    """Call it under the lock, before the path is read."""
    found, is_crowded = [], len(_begun) > MOST_KEPT
    for write in _begun.copy():
        if (is_here := path in write.paths) or is_crowded:
            write.is_closed = True
            if not write.is_going_on():
                end(write)
            elif is_here:
                found.append(write)
    return found


def mix(together: list[Write]) -> None:
    """These take effect as one, as in a transaction."""
    with LOCK:
        for write in together:
            for path in write.paths if write.run else ():
                assert write.run
                write.run.touch(path, write)
                write.run.mix(path)


def release(path: str, run: Run) -> None:
    holders = HOLDERS.get(path, set())
    holders.discard(run)
    if not holders and HOLDERS.pop(path, None) is not None:
        other_programs.release(path)


def _make_way(path: str, write: Write) -> None:
    run, rivals = write.run, [it for it in going_on(path) if it.run is not write.run]
    for rival in rivals:
        if rival.run:
            rival.run.touch(path, rival)
    for holder in HOLDERS.get(path, set()) - {run, *(it.run for it in rivals)}:
        holder.give_way(path)
    others = HOLDERS.get(path, set()) - {run}
    if run:
        run.touch(path, write)
    elif not others:
        other_programs.announce(path)
    for each in filter(None, (run, *others)) if rivals or others else ():
        each.mix(path)


def _start_afresh() -> None:
    """In a forked child. Its parent's writes are another program's."""
    LOCK.renew()
    HOLDERS.clear()
    _begun.clear()


os.register_at_fork(after_in_child=_start_afresh)
