"""One sandbox's process, as the agent's process sees it.

It runs only while it is being waited for, and that wait enforces its limits. At any other time it is stopped.
"""

from __future__ import annotations

import glob
import os
import posix
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forkpoint.errors import InvalidError
from forkpoint.integrations import process_watcher
from forkpoint.integrations.files import scratch
from forkpoint.integrations.os_sandbox import call_guard, channel, limits, readable_paths
from forkpoint.integrations.os_sandbox.limits import Limits, StoppedError

OWN_SECONDS = 120  # for Forkpoint's own work in a sandbox
CHECK_SECONDS = 0.03
MOST_PRINTED = 10_000_000
_BOOT = str(Path(__file__).with_name("inside") / "boot.py")
_PASSED_ON = ("TZ", "LD_LIBRARY_PATH", "PYTHONHOME")


@dataclass(frozen=True)
class Access:
    project: str
    folder: str  # where it works, and may write
    given: tuple[str, ...]  # what it may read besides the interpreter


class SandboxProcess:
    def __init__(self, access: Access) -> None:
        self.access, self.limits = access, Limits.from_settings()
        self.seconds_left, self.time_limit = 0.0, 0.0
        self._deadline = self._next_check = 0.0
        self._questions, self._numbers = -1, dict[str, int]()
        self._printed: dict[int, bytearray] = {}  # by pipe
        self._room, self._cleanup = 0, ExitStack()
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._cleanup.close()

    def allow(self, seconds: float) -> None:
        """From now on it may run for this long in all."""
        self.seconds_left = self.time_limit = seconds

    def ask(self, message: list[Any], buffers: Sequence[channel.Buffer] = ()) -> tuple[list[Any], list[bytearray]]:
        """Lets it run until it answers. After a `StoppedError` it can only be closed."""
        with self._running():
            self._send(channel.framed(message, buffers))
            answer = self._receive()
        self._check()
        return answer

    def take_printed(self) -> tuple[str, str]:
        """Its standard output and error since this was last called."""
        for pipe in self._printed:
            while self._read_printed(pipe):
                pass
        output, errors = (it.decode(errors="replace") for it in self._printed.values())
        self._printed = {pipe: bytearray() for pipe in self._printed}
        return output, errors

    def end_children(self) -> None:
        for process in limits.processes_in(self._group):
            if process != self._group:
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)

    def _start(self) -> None:
        readable = [*readable_paths.of_interpreter(self.access.project), *self.access.given]
        posix.mkdir(home := scratch.new_path())
        self._cleanup.callback(scratch.remove, [home])
        self._writable = [self.access.folder, home]
        self._socket, theirs = socket.socketpair()
        self._cleanup.callback(self._socket.close)
        with theirs:
            path = os.pathsep.join(readable_paths.import_path())
            self._process = subprocess.Popen(
                [sys.executable, "-s", _BOOT, str(theirs.fileno()), path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                cwd=home,  # nothing that a sandbox wrote is near while it is not yet confined
                env=_environment(home),
                start_new_session=True,
            )
        self._cleanup.enter_context(self._process)
        self._group = self._process.pid
        self._cleanup.enter_context(process_watcher.watching(-self._group))
        self._cleanup.callback(self._signal, signal.SIGKILL)
        assert self._process.stdout and self._process.stderr
        self._printed = {it.fileno(): bytearray() for it in (self._process.stdout, self._process.stderr)}
        self._poll = select.poll()
        for descriptor in (*self._printed, self._socket.fileno()):
            os.set_blocking(descriptor, False)
            self._poll.register(descriptor, select.POLLIN)
        _copy_font_list(home)
        self._confine(readable)

    def _confine(self, readable: list[str]) -> None:
        import pyseccomp

        self._numbers = {it: pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, it) for it in ("clone", "kill", "tgkill")}
        self.allow(OWN_SECONDS)
        try:
            with self._running():
                self._send(channel.framed([readable, self._writable, self.limits.memory, self.limits.disk]))
                self._wait(select.POLLIN)
                if not (sent := socket.recv_fds(self._socket, 1, 1)[1]):
                    raise self._ended()
                self._questions = sent[0]
                os.set_inheritable(self._questions, False)
                self._cleanup.callback(os.close, self._questions)
                self._poll.register(self._questions, select.POLLIN)
                self._receive()
        except StoppedError as error:
            reason = self.take_printed()[1].strip().rpartition("\n")[2] or error
            raise InvalidError(f"The sandbox could not be confined, so no code was run: {reason}") from None

    @contextmanager
    def _running(self) -> Iterator[None]:
        now = time.monotonic()
        self._deadline, self._next_check = now + self.seconds_left, now + CHECK_SECONDS
        self._signal(signal.SIGCONT)
        try:
            yield
        except ConnectionError:
            raise self._ended() from None
        finally:
            self._signal(signal.SIGSTOP)
            self.seconds_left = self._deadline - time.monotonic()

    def _send(self, pieces: list[channel.Buffer]) -> None:
        for piece in pieces:
            left = memoryview(piece)
            while left:
                self._wait(select.POLLOUT)
                left = left[self._socket.send(left, socket.MSG_NOSIGNAL) :]

    def _receive(self) -> tuple[list[Any], list[bytearray]]:
        self._room = self.limits.memory
        try:
            (word, *arguments), buffers = channel.read(self._take)
        except (ValueError, TypeError, RecursionError):
            raise StoppedError("it wrote nonsense to Forkpoint's own connection") from None
        return [word, *arguments], buffers

    def _take(self, size: int) -> bytearray:
        self._room -= size
        if self._room < 0:
            raise StoppedError(f"it sent more than the memory limit of {self.limits.memory >> 20:,} MB")
        left = memoryview(data := bytearray(size))
        while left:
            self._wait(select.POLLIN)
            if not (count := self._socket.recv_into(left)):
                raise self._ended()
            left = left[count:]
        return data

    def _wait(self, event: int) -> None:
        """Until the socket is ready."""
        self._poll.modify(self._socket, event)
        while True:
            ready = dict(self._poll.poll(CHECK_SECONDS * 1000))
            for descriptor, events in ready.items():
                if descriptor == self._socket.fileno():
                    continue
                if not events & select.POLLIN:  # its other end is closed
                    self._poll.unregister(descriptor)
                elif descriptor == self._questions:
                    call_guard.answer(descriptor, self._group, self._numbers)
                else:
                    self._read_printed(descriptor)
            if (now := time.monotonic()) > self._deadline:
                raise StoppedError(f"it passed the time limit of {self.time_limit:g} s")
            if now > self._next_check:
                self._check()
                self._next_check = time.monotonic() + CHECK_SECONDS
            if self._socket.fileno() in ready:
                return

    def _check(self) -> None:
        if self._exit():
            raise self._ended()
        processes = limits.processes_in(self._group)
        self.limits.check_memory(processes)
        self.limits.check_disk(self._writable, processes)

    def _read_printed(self, pipe: int) -> bool:
        try:
            data = os.read(pipe, 1 << 16)
        except BlockingIOError:
            return False
        self._printed[pipe] += data[: MOST_PRINTED - len(self._printed[pipe])]
        return bool(data)

    def _exit(self, waits: bool = False) -> os.waitid_result | None:
        """It leaves the process unreaped, so that no other group can get its id."""
        return os.waitid(os.P_PID, self._group, os.WEXITED | os.WNOWAIT | (0 if waits else os.WNOHANG))

    def _ended(self) -> StoppedError:
        self._signal(signal.SIGKILL)
        ended = self._exit(waits=True)
        assert ended
        if ended.si_code == os.CLD_EXITED:
            return StoppedError(f"its process exited with the code {ended.si_status}")
        return StoppedError(f"its process was ended by a signal ({signal.strsignal(ended.si_status)})")

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._group, number)


def _environment(home: str) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        **dict.fromkeys(("HOME", "TMPDIR", "MPLCONFIGDIR"), home),
        "PATH": f"{os.path.dirname(sys.executable)}:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "MPLBACKEND": "agg",
        "PYTHONHASHSEED": "0",  # so that a set has the same order in a fork
        "PYTHONUNBUFFERED": "1",
    }


def _copy_font_list(home: str) -> None:
    """Without it, matplotlib opens every font again in each sandbox."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for path in glob.glob("fontlist-*.json", root_dir=(folder := f"{cache}/matplotlib")):
        shutil.copyfile(f"{folder}/{path}", f"{home}/{path}")
