"""Hooks `subprocess.Popen`, and so `subprocess.run`, `os.popen` and asyncio's processes, and `os.system`."""

from __future__ import annotations

import asyncio.base_subprocess
import inspect
import marshal
import os
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from forkpoint.integrations import library_traffic
from forkpoint.integrations.commands import command_calls, stand_in
from forkpoint.integrations.commands.command_calls import Command
from forkpoint.integrations.commands.command_files import RunFiles, TemporaryFiles
from forkpoint.integrations.commands.kept_commands import KeptCommand
from forkpoint.integrations.commands.output_pipe import OutputPipe
from forkpoint.integrations.outside import processes
from forkpoint.integrations.patches import Patches
from forkpoint.masking.credentials import Credentials
from forkpoint.recording.calls import Call
from forkpoint.recording.context import left_alone
from forkpoint.recording.open_calls import OpenCall
from forkpoint.recording.outside_effects import OutsideEffect
from forkpoint.recording.session import Session
from forkpoint.recording.steps import Task
from forkpoint.store import call_names
from forkpoint.store.calls import LARGEST_BODY

_RECORDING = "_forkpoint_recording"  # the attribute of a Popen
_INPUT: ContextVar[bytes | None] = ContextVar("input", default=None)  # that `subprocess.run` will send
Start = Callable[..., None]  # starts the process, with these of its options changed


def patch(patches: Patches) -> None:
    patches.wrap(subprocess.Popen, "_execute_child", _recorded_start)
    patches.wrap(subprocess.Popen, "_handle_exitstatus", _noting_exit)
    patches.wrap(subprocess.Popen, "send_signal", _noting_signal)
    patches.wrap(asyncio.base_subprocess.BaseSubprocessTransport, "_process_exited", _noting_async_exit)
    patches.wrap(subprocess, "run", _noting_input)
    patches.wrap(os, "system", _through_popen)


class _Recording:
    """One command, from before it starts until it or its task ends. With no step, the agent is loading."""

    def __init__(self, step: tuple[Session, Task] | None, process: Any, options: dict[str, Any]) -> None:
        self._process, self._options, self._credentials = process, options, Credentials()
        self._pipes: dict[str, OutputPipe] = {}
        self._is_seen, self._exit_code, self.was_stopped = True, list[int](), False
        self._session, self._command = step[0] if step else None, _command(options)
        self._temporary = TemporaryFiles([call_names.line_of(self._command.words), self._command.folder or ""])
        self._files: RunFiles | None = None
        request = self._command.as_call(self._credentials, self._temporary)
        making = step[0].calls.making(step[1], request) if step else None
        self._open = OpenCall(making, self._finish) if making else KeptCommand(request, self._finish)
        self._started = time.monotonic()

    def start(self, start: Start) -> None:
        call = self._open.call
        if call.answered:
            self._open.end()
            self._temporary.write_again(command_calls.files_in(call.result))
            self._start_stand_in(start, call.result)
            return
        try:
            self._start_for_real(start, call)
        except BaseException as error:
            self._open.end(error)
            raise
        self._open.hand_over()
        setattr(self._process, _RECORDING, self)

    def exited(self, exit_code: int) -> None:
        self._exit_code = [exit_code]
        self._catch_up()
        self._open.end()

    def _start_stand_in(self, start: Start, result: Any) -> None:
        has_input_pipe = self._options["p2cwrite"] != -1 or command_calls.input_from(self._options["p2cread"]) is None
        with left_alone(), tempfile.TemporaryFile() as file:
            marshal.dump(command_calls.part_for_stand_in(result, has_input_pipe), file)
            file.seek(0)
            words = [sys.executable, "-I", "-S", stand_in.__file__, str(file.fileno())]
            plain = dict.fromkeys(("executable", "preexec_fn", "cwd", "env", "gid", "gids", "uid"))
            start(**plain, args=words, shell=False, close_fds=True, pass_fds=(file.fileno(),))

    def _start_for_real(self, start: Start, call: Call | KeptCommand) -> None:
        options = self._options
        changes: dict[str, Any] = {}
        if call.edited:
            words, real = self._credentials.restored(call.edited["command"]), self._temporary.real
            changes["args"] = real(words) if isinstance(words, str) else [*map(real, words)]
        outputs = [options[it] for it in ("c2pwrite", "errwrite") if options[it] != -1]
        if self._session:
            self._files = RunFiles(call_names.line_of(self._command.words), self._command.folder, outputs)
        for ours, theirs, usual in (("c2pread", "c2pwrite", 1), ("errread", "errwrite", 2)):
            destination = usual if options[theirs] == -1 else options[theirs]
            if usual == 2 and destination == (1 if options["c2pwrite"] == -1 else options["c2pwrite"]):
                changes[theirs] = changes.get("c2pwrite", destination)
            elif os.isatty(destination):  # it would behave otherwise on a pipe
                self._is_seen = False
            else:
                self._pipes[theirs] = OutputPipe(destination, _is_pipe(options[theirs]))
                changes |= {ours: -1, theirs: self._pipes[theirs].entrance}
        try:
            start(**changes)
        except BaseException:
            for pipe in self._pipes.values():
                pipe.close()
            raise
        finally:
            for ours, theirs in (("c2pread", "c2pwrite"), ("errread", "errwrite")):
                if self._process._closed_child_pipe_fds and theirs in self._pipes and options[ours] != -1:
                    os.close(options[theirs])  # as Popen would have
        for pipe in self._pipes.values():
            pipe.start()

    def _catch_up(self) -> None:
        for pipe in self._pipes.values():
            pipe.catch_up()

    def _finish(self, call: Call | KeptCommand) -> None:
        if not self._exit_code:
            self._exit_code = _exit_code_so_far(self._process.pid)
            self._catch_up()
        outputs = [bytes(self._pipes[it].seen) if it in self._pipes else b"" for it in ("c2pwrite", "errwrite")]
        seconds, was_stopped = time.monotonic() - self._started, self.was_stopped or not self._exit_code
        call.is_whole = self._is_seen and bool(self._exit_code) and all(it.is_whole for it in self._pipes.values())
        exit_code, written = next(iter(self._exit_code), None), self._temporary.written()
        call.finish(command_calls.result_of(exit_code, outputs, seconds, was_stopped, written))
        if self._files:
            self._files.end()


def _command(options: dict[str, Any]) -> Command:
    given = options["args"]
    words = [os.fsdecode(it) for it in ([given] if isinstance(given, (str, bytes, os.PathLike)) else given)]
    if options["shell"] and len(words) > 1:
        words = ["sh", "-c", *words]
    elif options["executable"] and not options["shell"]:
        words[0] = os.fsdecode(options["executable"])
    environment = options["env"] and {os.fsdecode(name): os.fsdecode(it) for name, it in options["env"].items()}
    return Command(
        words[0] if options["shell"] and len(words) == 1 else words,
        options["cwd"] and os.fsdecode(options["cwd"]),
        environment,
        _INPUT.get() if options["p2cwrite"] != -1 else command_calls.input_from(options["p2cread"]),
    )


def _is_pipe(descriptor: int) -> bool:
    return descriptor != -1 and not stat.S_ISREG(os.fstat(descriptor).st_mode)


def _exit_code_so_far(pid: int) -> list[int]:
    """It leaves the process for whoever waits for it."""
    try:
        found = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):  # macOS has `waitid` only since Python 3.13
        return []
    return [found.si_status * (1 if found.si_code == os.CLD_EXITED else -1)] if found else []


def _recorded_start(original: Any) -> Any:
    names = list(inspect.signature(original).parameters)[1:]

    def execute_child(process: Any, *values: Any) -> None:
        if not ((step := library_traffic.step_of_request()) or library_traffic.is_loading_agent()):
            if before := library_traffic.before_effect():
                before(OutsideEffect(processes.TARGET, "A command was started."))
            original(process, *values)
            return
        options = dict(zip(names, values, strict=True))
        if not isinstance(options["args"], (str, bytes, os.PathLike)):
            options["args"] = list(options["args"])
        _Recording(step, process, options).start(lambda **changes: original(process, *{**options, **changes}.values()))

    return execute_child


def _noting_exit(original: Any) -> Any:
    def handle_exitstatus(process: Any, *args: Any, **kwargs: Any) -> None:
        original(process, *args, **kwargs)
        if recording := vars(process).pop(_RECORDING, None):
            recording.exited(process.returncode)

    return handle_exitstatus


def _noting_async_exit(original: Any) -> Any:
    def process_exited(transport: Any, exit_code: int) -> None:
        if recording := getattr(transport._proc, "__dict__", {}).pop(_RECORDING, None):
            recording.exited(exit_code)
        original(transport, exit_code)

    return process_exited


def _noting_signal(original: Any) -> Any:
    def send_signal(process: Any, number: int) -> None:
        if getattr(process, _RECORDING, None) and not _exit_code_so_far(process.pid):
            getattr(process, _RECORDING).was_stopped = True
        original(process, number)

    return send_signal


def _noting_input(original: Any) -> Any:
    def run(*args: Any, **kwargs: Any) -> Any:
        given = kwargs.get("input")
        data = given.encode(errors="surrogateescape") if isinstance(given, str) else given
        token = _INPUT.set(bytes(data) if data is not None and len(data) <= LARGEST_BODY else None)
        try:
            return original(*args, **kwargs)
        finally:
            _INPUT.reset(token)

    return run


def _through_popen(original: Any) -> Any:
    def system(command: Any) -> int:
        if not (library_traffic.step_of_request() or library_traffic.before_effect()):
            return int(original(command))
        exit_code = subprocess.call(command, shell=True, close_fds=False, restore_signals=False)
        return exit_code << 8 if exit_code >= 0 else -exit_code

    return system
