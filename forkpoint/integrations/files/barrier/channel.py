"""Starts the supervisor, and carries messages to it and from it."""

from __future__ import annotations

import _socket
import array
import contextlib
import marshal
import os
import posix
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from forkpoint.integrations.files.barrier import supervisor, system_calls


class Attempt(NamedTuple):
    """A system call that the supervisor has heard."""

    kind: str  # one of the supervisor's: CONNECTION, PROCESS, WRITE, or SURE and UNSURE for the working folder
    place: str
    thread: int  # that made it, or that started the process which did
    socket: tuple[int, int] | None = None  # its descriptor and its inode


class Channel:
    def __init__(self) -> None:
        self._socket, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        self._questions, asking = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        for end in (self._socket, theirs, self._questions, asking):
            end.setblocking(True)  # whatever default the agent has set
        pid = posix.posix_spawn(
            sys.executable,
            [sys.executable, "-I", "-S", supervisor.__file__],
            os.environ,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                (os.POSIX_SPAWN_DUP2, asking.fileno(), 1),
                (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
            ],
            setsigmask=range(1, 16),  # it ends with the fork, and not with a signal to their group
        )
        theirs.close()
        asking.close()
        self.tell("start", system_calls.by_number(), os.getpid())
        system_calls.let_read_memory(pid)
        os.register_at_fork(after_in_child=lambda: system_calls.let_read_memory(pid))

    def tell(self, *message: Any) -> None:
        """Calls the supervisor's method of that name, before it answers any later system call."""
        with contextlib.suppress(OSError):
            self._socket.send(marshal.dumps(message), _socket.MSG_NOSIGNAL)

    def filter_this_thread(self) -> bool:
        """False if it has a filter already, or the system allows none."""
        if (listener := system_calls.filter_this_thread(self._socket.fileno())) is not None:
            handed = _socket.SOL_SOCKET, _socket.SCM_RIGHTS, array.array("i", [listener])
            self._socket.sendmsg([b"."], [handed])
            posix.close(listener)
        return listener is not None

    def questions(self) -> Iterator[tuple[int, float, Attempt]]:
        """Each call that waits: its key, and the time by which the supervisor must hear that Python is running."""
        with contextlib.suppress(OSError):
            while message := self._questions.recv(supervisor.LONGEST_MESSAGE):
                key, deadline, attempt = marshal.loads(message)
                yield key, deadline, Attempt(*attempt)

    def outcomes(self) -> Iterator[tuple[Attempt, bool]]:
        """Each call that the supervisor has decided by itself since the last time, and whether it was made."""
        with contextlib.suppress(OSError):
            while message := self._socket.recv(supervisor.LONGEST_MESSAGE, _socket.MSG_DONTWAIT):
                attempt, was_made = marshal.loads(message)
                yield Attempt(*attempt), was_made
