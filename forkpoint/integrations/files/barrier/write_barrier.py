"""The fork's side: it starts the supervisor, filters each thread that runs a step, and reports what was refused."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator

from forkpoint.integrations.files import PATCHES, scratch
from forkpoint.integrations.files.barrier import supervisor, system_calls
from forkpoint.integrations.files.barrier.channel import Attempt, Channel
from forkpoint.integrations.files.barrier.process_starter import ProcessStarter
from forkpoint.integrations.files.folder import NOT_A_RUNS, Folder, disposable_folders

_REFUSED = (
    "Compiled code tried to write the real {}. That was refused, because Forkpoint cannot redirect this library to the"
    " fork's own files. Give it a file object from open(), or a temporary file that you then move. To let forks use the"
    " real one, name it in FORKPOINT_SHARED_PATHS."
)

_GPU_CACHE = "~/.nv/"
_STARTING = threading.Lock()
_FOLLOWED: set[str] = set()


class WriteBarrier:
    of_process: WriteBarrier | None = None
    before_first_filter: Callable[[WriteBarrier], None] = staticmethod(lambda barrier: None)

    def __init__(self, folder: Folder) -> None:
        self._thread, self.channel, self._lock = threading.local(), Channel(), threading.Lock()
        self._refused: dict[str, bool] = {}  # by each file's name, whether a write was surely meant
        self._unasked: list[str] = []
        self._has_paths = self.has_filter = False
        # Whoever answers the supervisor's questions sets these. `note` takes a call that was decided without it.
        self.asking: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
        self.note: Callable[[Attempt, bool], str] = lambda attempt, was_made: ""
        ProcessStarter(PATCHES)
        for path in list(_FOLLOWED):
            self.let_write(path, lasts=True)
        self.folder = folder
        WriteBarrier.before_first_filter(self)
        self.keep(folder)

    def keep(self, folder: Folder) -> None:
        """Once that is a fork's overlay, no write reaches the real folder."""
        self.folder, free = folder, (scratch.PREFIX, *disposable_folders(), os.path.expanduser(_GPU_CACHE))
        root = os.path.join(folder.root, "")
        self.channel.tell("set_folder", root, folder.apart, NOT_A_RUNS, free, not folder.is_real)
        self._filter_thread()

    def let_write(self, path: str, lasts: bool = False) -> None:
        """For a path outside the working folder that a hook has seen to."""
        self._has_paths |= not lasts
        self.channel.tell("add_path", path, lasts)

    def forget_paths(self) -> None:
        if self._has_paths:
            self._has_paths = False
            self.channel.tell("forget_paths")

    def catch_up(self) -> None:
        """Reads what the supervisor has decided by itself."""
        with self._lock:
            for attempt, was_made in self.channel.outcomes():
                if attempt.kind in (supervisor.SURE, supervisor.UNSURE):
                    name = str(self.folder.name_of(attempt.place))
                    self._refused[name] = self._refused.get(name, False) or attempt.kind == supervisor.SURE
                elif sentence := self.note(attempt, was_made):
                    self._unasked.append(sentence)

    @contextlib.contextmanager
    def around_task(self, warn: Callable[[str], None]) -> Iterator[None]:
        """The task fails even if the library hid the error, as OpenCV does, since it went on without its file."""
        self._filter_thread()
        try:
            with self.asking():
                yield
        finally:
            sentence, is_sure = self._take_refused()
            if sentence:
                warn(sentence)
        if is_sure:
            raise PermissionError(sentence)

    def explanation(self) -> str:
        """For an error outside any task. It is empty if nothing was refused."""
        return self._take_refused()[0]

    def _filter_thread(self) -> None:
        """A thread that is older than the barrier has not inherited a filter."""
        if not vars(self._thread):
            self._thread.is_filtered = True
            self.has_filter |= self.channel.filter_this_thread()

    def _take_refused(self) -> tuple[str, bool]:
        """What to say, and whether an effect was surely meant."""
        self.catch_up()
        with self._lock:
            refused, unasked, self._refused, self._unasked = self._refused, self._unasked, {}, []
        sentences = [_REFUSED.format(", ".join(list(refused)[:5]))] if refused else []
        return " ".join(sentences + unasked[:1]), bool(unasked) or any(refused.values())


def start(folder: Folder) -> WriteBarrier | None:
    """The process's one barrier, which may be older than its overlay. None where the system has no such filters."""
    with _STARTING:
        if barrier := WriteBarrier.of_process:
            if barrier.folder is not folder:
                barrier.keep(folder)
        elif system_calls.can_be_filtered():
            WriteBarrier.of_process = WriteBarrier(folder)
    return WriteBarrier.of_process


def leave_to_hooks(path: str) -> None:
    """For a database or a store outside the working folder. It opens its files for writing even to read them."""
    if path not in _FOLLOWED:
        _FOLLOWED.add(path)
        if barrier := WriteBarrier.of_process:
            barrier.let_write(path, lasts=True)
