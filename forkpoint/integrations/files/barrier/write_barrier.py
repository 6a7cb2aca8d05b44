"""The fork's side: it starts the supervisor, filters each thread that runs a step, and reports what was refused."""

from __future__ import annotations

import _socket
import array
import contextlib
import marshal
import os
import posix
import sys
import threading
from collections.abc import Callable, Iterator

from forkpoint.integrations.files import PATCHES
from forkpoint.integrations.files.barrier import supervisor, system_calls
from forkpoint.integrations.files.barrier.process_starter import ProcessStarter
from forkpoint.integrations.files.folder import NOT_A_RUNS, Folder

_REFUSED = (
    "Compiled code tried to write the real {}. That was refused, because Forkpoint cannot redirect this library to the"
    " fork's own files. Give it a file object from open(), or a temporary file that you then move. To let forks use the"
    " real one, name it in FORKPOINT_SHARED_PATHS."
)


class WriteBarrier:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._thread = folder, threading.local()
        ProcessStarter(PATCHES)
        self._channel, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        silenced = [(os.POSIX_SPAWN_OPEN, it, os.devnull, os.O_WRONLY, 0) for it in (1, 2)]
        pid = posix.posix_spawn(
            sys.executable,
            [sys.executable, "-I", "-S", supervisor.__file__],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0), *silenced],
            setsigmask=range(1, 16),  # it ends with the fork, and not with a signal to their group
        )
        theirs.close()
        kept = os.path.join(folder.root, ""), folder.apart, NOT_A_RUNS
        self._channel.send(marshal.dumps((system_calls.by_number(), *kept, supervisor.program_of(os.getpid()))))
        system_calls.let_read_memory(pid)
        os.register_at_fork(after_in_child=lambda: system_calls.let_read_memory(pid))
        self._filter_thread()

    @contextlib.contextmanager
    def around_task(self, warn: Callable[[str], None]) -> Iterator[None]:
        """The task fails even if the library hid the error, as OpenCV does, since it went on without its file."""
        self._filter_thread()
        try:
            yield
        finally:
            refused = self._take_refused()
            if refused:
                warn(self._sentence(refused))
        if any(refused.values()):
            raise PermissionError(self._sentence(refused))

    def explanation(self) -> str:
        """For an error outside any task. It is empty if nothing was refused."""
        refused = self._take_refused()
        return self._sentence(refused) if refused else ""

    def _filter_thread(self) -> None:
        """A thread that is older than the barrier has not inherited a filter."""
        if not vars(self._thread):
            self._thread.is_filtered = True
            if (listener := system_calls.filter_this_thread()) is not None:
                self._channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, array.array("i", [listener]))])
                posix.close(listener)

    def _take_refused(self) -> dict[str, bool]:
        """By each file's name, whether a write was surely meant."""
        found: dict[str, bool] = {}
        with contextlib.suppress(OSError):
            while message := self._channel.recv(supervisor.LONGEST_MESSAGE, _socket.MSG_DONTWAIT):
                name = str(self._folder.name_of(os.fsdecode(message[1:])))
                found[name] = found.get(name, False) or message[:1] == supervisor.SURE
        return found

    def _sentence(self, refused: dict[str, bool]) -> str:
        return _REFUSED.format(", ".join(list(refused)[:5]))


def start(folder: Folder) -> WriteBarrier | None:
    """None where the system has no such filters."""
    return WriteBarrier(folder) if system_calls.can_be_filtered() else None
