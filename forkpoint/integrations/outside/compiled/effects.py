"""Decides the system calls that the supervisor holds, as the hooks decide what Python code does outside.

What goes through a connection once it is open is not heard. So its approval is for the rest of the fork, and one that
was opened without such an approval asks before the next step.
"""

from __future__ import annotations

import _thread
import contextlib
import contextvars
import os
import posix
import sys
import threading
import time
import traceback
from collections import defaultdict
from types import FrameType

from forkpoint.integrations import library_traffic
from forkpoint.integrations.files import other_processes, outside_writes
from forkpoint.integrations.files.barrier import supervisor
from forkpoint.integrations.files.barrier.channel import Attempt
from forkpoint.integrations.files.barrier.write_barrier import WriteBarrier
from forkpoint.integrations.outside.compiled import waiting_threads
from forkpoint.recording import context, tracebacks
from forkpoint.recording.context import Context, is_in_live_call, origin
from forkpoint.recording.kept_answers import KEPT
from forkpoint.recording.outside_effects import OutsideEffect, compiled_connection
from forkpoint.recording.session import Session
from forkpoint.recording.steps import LiveCall, Task
from forkpoint.replay.loading_guard import LOADING
from forkpoint.store import effect_notes

_GRPC_THREADS = ("event_engine", "grpc", "lifeguard", "default-executo", "resolver-execut")
_STILL_OPEN = "Compiled code has a connection open there, and any step could send through it unseen."
_UNASKED = (
    "Compiled code was about to {}. That was refused, because the library holds Python's GIL meanwhile, so nobody"
    " could be asked. Put that code in a tool, or fork with live tools: `forkpoint fork --tools live`."
)


class CompiledEffects:
    def __init__(self, barrier: WriteBarrier) -> None:
        self._barrier, self._channel = barrier, barrier.channel
        self._changed = threading.Condition()
        self._running: dict[Task, BaseException | None] = {}  # each with what it is to raise as it ends
        self._deciding: list[Task] = []
        self._turns: dict[tuple[Task, str], threading.Lock] = defaultdict(threading.Lock)
        self._open: dict[tuple[int, int], str] = {}  # by socket, where it leads
        self.asks = True
        self.has_refused_unasked = False
        self.has_order = threading.Event()
        self.has_order.set()
        _thread.start_new_thread(self._listen, ())  # `threading` does not list it, so nobody waits for its end

    def begin(self, task: Task) -> None:
        with self._changed:
            self._running[task] = None

    def ask_about_open_connections(self, task: Task) -> None:
        self._barrier.catch_up()
        for (descriptor, inode), place in list(self._open.items()):
            if not _is_open(descriptor, inode):
                self._open.pop((descriptor, inode), None)
            elif session := Session.current():
                effect = compiled_connection(place, _STILL_OPEN)
                with self._turns[task, effect.target]:
                    session.effects.allow(task, effect)

    def end(self, task: Task) -> BaseException | None:
        """It waits for the task's questions, since a library's own thread may have asked one that the task outran."""
        with self._changed:
            self._changed.wait_for(lambda: task not in self._deciding)
            if len(self._running) == 1:
                self._barrier.forget_paths()
                self._turns.clear()
            return self._running.pop(task, None)

    def calls_of_all(self, session: Session) -> list[LiveCall]:
        """The innermost call of each running task, if each is making one that may reach the world. Otherwise none."""
        calls = {it.task: it for it in list(session.activity.live) if it.may_connect}
        tasks = self._innermost()
        return [calls[it] for it in tasks] if all(it in calls for it in tasks) else []

    def note(self, attempt: Attempt, was_made: bool) -> str:
        """Takes a call that nobody could be asked about in time. Returns what to say if it was refused."""
        LOADING.has_reached_out |= KEPT.is_loading
        self.has_refused_unasked |= not was_made
        if was_made:
            self._keep(attempt)
        return "" if was_made else _UNASKED.format(effect_notes.permission_for(_effect(attempt, None).target))

    def _listen(self) -> None:
        for key, deadline, attempt in self._channel.questions():
            if time.monotonic() < deadline:
                self._channel.tell("hold", key)
                # Not a daemon, which would count as a library's own background thread.
                threading.Thread(target=self._answer, args=(key, attempt), daemon=False).start()

    def _answer(self, key: int, attempt: Attempt) -> None:
        is_allowed = False
        try:
            frame, variables = waiting_threads.stack_and_context(attempt.thread) or (None, contextvars.Context())
            is_allowed = variables.run(self._decide, attempt, frame)
        finally:
            self._channel.tell("answer", key, is_allowed)

    def _decide(self, attempt: Attempt, frame: FrameType | None) -> bool:
        """It runs in the context of the thread that waits. Without a `frame`, that is no thread of Python's."""
        if origin().is_left_alone or (frame and library_traffic.is_libraries_own(frame)) or _is_grpc(attempt, frame):
            return True
        if attempt.kind == supervisor.WRITE and not outside_writes.is_outside(self._barrier.folder, attempt.place):
            return True
        if not frame:
            self.has_order.wait()
        if not self.asks:
            return True
        if Session.has_guarded_fork_ended():
            return False
        session, task, effect = Session.current(), origin().task, _effect(attempt, frame)
        if frame and not task and not KEPT.is_loading and not _users_frames(frame):
            return True  # a library's own background thread
        if session and not frame and (tasks := self._innermost()):
            task = _outside_calls(session, tasks)
            if task is None:
                return self._keep(attempt)
            context.enter(Context(session, task))
        if session and task:
            return self._decide_for(session, task, effect) and self._keep(attempt)
        try:
            (LOADING.before if KEPT.is_loading else LOADING.before_in_thread)(effect)
        except PermissionError:
            return False
        return self._keep(attempt)

    def _decide_for(self, session: Session, task: Task, effect: OutsideEffect) -> bool:
        with self._changed:
            self._deciding.append(task)
        try:
            with self._turns[task, effect.target]:
                if self._running.get(task) and not is_in_live_call():  # the library tries again after a rejection
                    return False
                try:
                    session.effects.before(task, effect)
                except BaseException as error:
                    with self._changed:
                        self._running.update({task: error} if task in self._running else {})
                    return False
            return True
        finally:
            with self._changed:
                self._deciding.remove(task)
                self._changed.notify_all()

    def _innermost(self) -> list[Task]:
        """The running tasks that do not just wait for others."""
        with self._changed:
            around = {it.around for it in self._running}
            return [it for it in self._running if it not in around]

    def _keep(self, attempt: Attempt) -> bool:
        if attempt.socket:
            self._open[attempt.socket] = attempt.place
        return True


def _outside_calls(session: Session, tasks: list[Task]) -> Task | None:
    """A library's own thread may work for any of these. The newest that is not making a call is to ask."""
    calling = {it.task for it in list(session.activity.live) if it.may_connect}
    return next((it for it in reversed(tasks) if it not in calling), None)


def _effect(attempt: Attempt, frame: FrameType | None) -> OutsideEffect:
    frames = _users_frames(frame) if frame else []
    where = f", from {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
    if attempt.kind == supervisor.CONNECTION:
        return compiled_connection(attempt.place, f"Compiled code connects or sends there{where}.")
    if attempt.kind == supervisor.PROCESS:
        return OutsideEffect(other_processes.CHILD_PROCESS, f"Compiled code starts {attempt.place}{where}.")
    return OutsideEffect(
        f"the folder {os.path.dirname(attempt.place)}", f"Compiled code writes {attempt.place}{where}."
    )


def _users_frames(frame: FrameType) -> list[traceback.FrameSummary]:
    return tracebacks.users_in(traceback.extract_stack(frame))


def _is_open(descriptor: int, inode: int) -> bool:
    try:
        return posix.fstat(descriptor).st_ino == inode
    except OSError:
        return False


def _is_grpc(attempt: Attempt, frame: FrameType | None) -> bool:
    """Its own hook asks before each call."""
    if attempt.kind != supervisor.CONNECTION or "grpc" not in sys.modules:
        return False
    if frame:
        return str(frame.f_globals.get("__name__")).startswith("grpc.")
    with contextlib.suppress(OSError), open(f"/proc/self/task/{attempt.thread}/comm") as name:
        return name.read().startswith(_GRPC_THREADS)
    return False
