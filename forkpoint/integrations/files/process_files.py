"""The working folder as the caller sees it, and the recorder that is to hear of its changes."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from forkpoint.integrations.files import open_files, real_folder_guard
from forkpoint.integrations.files.barrier import write_barrier
from forkpoint.integrations.files.folder import Folder
from forkpoint.integrations.files.open_files import OpenFile
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.integrations.files.recorder import FileRecorder
from forkpoint.recording.session import Session

RECORDERS: weakref.WeakKeyDictionary[Session, FileRecorder] = weakref.WeakKeyDictionary()


class ProcessFiles:
    """What a worker's process does to files outside its run, as while it imports the agent."""

    def __init__(self) -> None:
        self.folder: Folder | None = None
        self.barrier: write_barrier.WriteBarrier | None = None
        self.has_written = False  # it has changed the real folder, or can do so through something that is open
        self.open: dict[str, list[OpenFile]] = {}
        self.databases: set[str] = set()  # those that it has written to
        # In the user's own program: what gives a run its recorder once it needs one, and what hears of other writes.
        self.new_recorder: Callable[[Session], FileRecorder] | None = None
        self.changing: Callable[[list[str]], AbstractContextManager[None]] = lambda paths: nullcontext()
        self.guard: Callable[[], AbstractContextManager[None]] = (
            nullcontext  # there, it keeps an error from the program
        )

    def enter(self, root: str, is_for_fork: bool, may_be_copied: bool = False) -> None:
        """A barrier has a thread and a socket, so each copy of a process starts its own, with its run."""
        self.folder = Folder(os.path.realpath(root))
        if is_for_fork:
            self.become_fork(has_barrier=not may_be_copied)

    def become_fork(self, has_barrier: bool = True) -> None:
        """From now on, no write of this process reaches the working folder."""
        if self.folder and self.folder.is_real:
            self.folder = Overlay(self.folder.root)
            real_folder_guard.guard(self.folder)
        if self.folder and has_barrier and not self.barrier:
            self.barrier = write_barrier.start(self.folder)

    def writes_files(self) -> bool:
        """Whether it is too late to become a fork. Compiled code may have a real file open with no hook's knowledge."""
        if not self.folder or not self.folder.is_real:
            return self.has_written
        return self.has_written or any(self.folder.name_of(path) for _, path in open_files.for_writing())

    def hand_over(self, recorder: FileRecorder) -> None:
        """A run can write through what was opened before it began."""
        for path, found in self.open.items():
            for opened in open_files.still_open(found):
                opened.flush()
                recorder.watch(path, opened)
        for path in self.databases:
            recorder.watch(path)


PROCESS = ProcessFiles()


def recorder() -> FileRecorder | None:
    session = Session.current()
    if session and PROCESS.new_recorder and session not in RECORDERS:
        with session.writer.lock:
            RECORDERS[session] = RECORDERS.get(session) or PROCESS.new_recorder(session)
    return RECORDERS.get(session) if session else None


def folder() -> Folder | None:
    found = recorder()
    return found.folder if found else PROCESS.folder


def overlay() -> Overlay | None:
    """A fork has its process to itself."""
    return PROCESS.folder if isinstance(PROCESS.folder, Overlay) else None


def is_own(path: str) -> bool:
    """Whether a fork has a version of its own in the place of that file."""
    found = overlay()
    return bool(found and found.own and found.locate(resolved := found.resolve(path)) != resolved)


@contextmanager
def changing(seen: Folder, paths: list[str], appends: bool = False) -> Iterator[None]:
    found = recorder()
    with found.changing(paths, appends) if found else PROCESS.changing(paths):
        yield
    note_use(seen, paths)


def note_use(seen: Folder, paths: list[str]) -> None:
    PROCESS.has_written |= seen.is_real and any(map(seen.name_of, paths))


def watch(path: str, opened: OpenFile | None = None) -> None:
    """Of a file that is open for writing, or else of a database."""
    if found := recorder():
        found.watch(path, opened)
    elif opened:
        PROCESS.open[path] = open_files.still_open([*PROCESS.open.get(path, ()), opened])
    else:
        PROCESS.databases.add(path)
