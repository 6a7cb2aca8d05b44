"""Runs a command as if this process were that command, and is still there when it ends.

Both are in one process group, so the command gets the terminal's signals itself. Only a signal that was sent to this
process alone is passed on: a second SIGINT would make many servers skip their clean-up.
"""

from __future__ import annotations

import contextlib
import os
import resource
import select
import signal
import sys
import time
from typing import NoReturn

from forkpoint.hosting.process import parent_death

_STOPS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_NAMES = ("HUP", "INT", "QUIT", "ABRT", "USR1", "USR2", "ALRM", "TERM", "WINCH", "CONT", "CHLD")
_HEARD = {signal.Signals[f"SIG{name}"] for name in _NAMES} | _STOPS


class Child:
    def __init__(self, command: list[str], variables: dict[str, str]) -> None:
        """Call it before any thread is started."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _HEARD)
        on_child = signal.signal(signal.SIGCHLD, lambda *heard: None)
        self._pid = os.fork()
        if not self._pid:
            signal.signal(signal.SIGCHLD, on_child)
            _become(command, variables, mask)
        _let_go_of_streams()
        self._witness = _Witness()

    def wait(self) -> int:
        """Its exit code, or minus the signal that ended it."""
        is_told_to_stop = False
        while True:
            number = signal.sigwait(_HEARD)
            if number == signal.SIGCONT:
                is_told_to_stop = False
                for pid in (self._pid, self._witness.pid):
                    os.kill(pid, number)
            elif number != signal.SIGCHLD:
                is_told_to_stop |= number in _STOPS
                if not self._witness.has_had(number) or os.getpgid(self._pid) != os.getpgrp():
                    os.kill(self._pid, number)
            else:
                pid, status = os.waitpid(self._pid, os.WNOHANG | os.WUNTRACED)
                if pid and not os.WIFSTOPPED(status):
                    self._witness.end()
                    return os.waitstatus_to_exitcode(status)
                if pid and (is_told_to_stop or _STOPS & signal.sigpending()):
                    _undergo(os.WSTOPSIG(status))  # the shell waits for this process, and not for the command


def end_like(code: int) -> NoReturn:
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump of ours would replace the command's
        _undergo(-code)
    os._exit(code if code >= 0 else 128 - code)


def _undergo(number: int) -> None:
    if number not in (signal.SIGKILL, signal.SIGSTOP):
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_UNBLOCK, [number]))


def _become(command: list[str], variables: dict[str, str], mask: set[int | signal.Signals]) -> NoReturn:
    try:
        parent_death.end_with_parent(signal.SIGKILL)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these
            signal.signal(number, signal.SIG_DFL)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.execvpe(command[0], command, variables)
    except OSError as error:
        os.write(2, f"forkpoint: {command[0]} could not be run: {error.strerror}.\n".encode(errors="replace"))
    finally:
        os._exit(126)


def _let_go_of_streams() -> None:
    """So that the other end of a pipe notices when the command closes its own."""
    with open(os.devnull, "r+b") as nothing:
        for stream in (sys.stdin, sys.stdout):
            if stream:
                os.dup2(nothing.fileno(), stream.fileno())


class _Witness:
    """A third process in the group, which nobody knows of. A signal that it has had too was sent to the whole group."""

    GRACE_SECONDS = 0.02

    def __init__(self) -> None:
        (questions, self._asking), (self._answers, answering) = os.pipe(), os.pipe()
        self.pid = os.fork()
        if not self.pid:
            try:
                os.close(self._asking)
                self._answer(questions, answering)
            finally:
                os._exit(0)
        os.close(questions)
        os.close(answering)

    def has_had(self, number: int) -> bool:
        with contextlib.suppress(OSError):
            os.write(self._asking, bytes([number]))
            if select.select([self._answers], [], [], 5)[0]:
                return os.read(self._answers, 64)[-1:] == bytes([number])
        return False

    def end(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)

    def _answer(self, questions: int, answering: int) -> None:
        while question := os.read(questions, 1):
            if question[0] not in signal.sigpending():
                time.sleep(self.GRACE_SECONDS)
            has_had = question[0] in signal.sigpending()
            os.write(answering, bytes([signal.sigwait([question[0]]) if has_had else 0]))
