"""Follows the files of a run that Forkpoint steers: records them, and makes the writes of calls that are reused."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from forkpoint.integrations.files import other_processes, process_files, restoring, used_files
from forkpoint.integrations.files.fork_files import ForkFiles
from forkpoint.integrations.files.process_files import PROCESS, RECORDERS
from forkpoint.integrations.files.recorded_changes import ChangeMaker
from forkpoint.integrations.files.recorder import FileRecorder
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.session import Session
from forkpoint.recording.steps import LiveCall, Scope, Task
from forkpoint.replay.steered_session import SteeredSession
from forkpoint.store.calls import CallKind, CallRecord
from forkpoint.store.files import SANDBOX, FileChange, FileReader, FileState, FileWriter

_FORKS: dict[Session, ForkFiles] = {}  # a process has at most one
# Of an original run that goes on in a new process: by task, the sandbox's files as they were before its last changes.
_UNFINISHED: dict[Session, dict[str, dict[str, FileState | None]]] = {}


def follow(session: SteeredSession, writer: FileWriter, reader: FileReader) -> None:
    """Call it once, in a worker's process, before the run's code."""
    run, fork = session.run, None
    if run.parent:
        PROCESS.become_fork()
    assert PROCESS.folder
    recorder = FileRecorder(writer, session.activity, PROCESS.folder)
    if overlay := process_files.overlay():
        fork = _FORKS[session] = ForkFiles(session, reader, recorder, overlay)
        fork.restore(PROCESS.open)
    has_none = run.head is None and not run.sandbox  # a new run with a sandbox may have uploads
    past = fork.past if fork else [] if has_none else reader.changes({run.id: 0})
    if not fork:
        _UNFINISHED[session] = _restore_sandbox(ChangeMaker(session, recorder), past)
    recorder.go_on_from([it for it in past if it.run == run.id])
    recorder.past = past
    recorder.inherited = {restoring.path_of(PROCESS.folder, it) for it in {it.path: it for it in past}.values()}
    session.calls.with_files = functools.partial(_with_files, session, recorder, fork)
    PROCESS.hand_over(recorder)
    RECORDERS[session] = recorder
    if fork:
        fork.begin()
    session.calls.when_reused.append(_ReusedWrites(ChangeMaker(session, recorder), recorder, past, fork).make)


@contextmanager
def running(session: Session, task: Task) -> Iterator[None]:
    """Around a task. Its changes are stored before its result is."""
    if fork := _FORKS.get(session):
        fork.start(task)
    for path, state in sorted(_UNFINISHED.get(session, {}).pop(task.place, {}).items()):
        ChangeMaker(session, RECORDERS[session]).set(path, state)
    try:
        with PROCESS.barrier.around_task(session.warn) if PROCESS.barrier else nullcontext():
            yield
    finally:
        if session.is_open and (recorder := RECORDERS.get(session)):
            recorder.commit()


def resume(session: Session, scope: Scope) -> None:
    """A subgraph goes on from a checkpoint that it has."""
    if fork := _FORKS.get(session):
        fork.resume(scope)


def stand_in_for(session: Session, task_id: str) -> None:
    """Makes the writes of an ancestor's task, whose recorded result takes the place of the caller's."""
    if fork := _FORKS.get(session):
        recorder = RECORDERS[session]
        for change in fork.of_task(task_id):
            ChangeMaker(session, recorder).make(change, recorder.author())


def _restore_sandbox(maker: ChangeMaker, past: list[FileChange]) -> dict[str, dict[str, FileState | None]]:
    """Its folder ended with the last process. Returns what to put back if a task starts again."""
    by_path: dict[str, list[FileChange]] = {}
    for change in past:
        if change.name().startswith(f"{SANDBOX}/"):
            by_path.setdefault(maker.path_of(change), []).append(change)
    undone: dict[str, dict[str, FileState | None]] = {}
    for path, changes in sorted(by_path.items()):
        maker.restore(path, changes[-1].after)
        if tasks := changes[-1].tasks:
            *_, first = itertools.takewhile(lambda it: it.tasks == changes[-1].tasks, reversed(changes))  # noqa: B023
            undone.setdefault(tasks[-1], {})[path] = first.before
    return undone


def _with_files(session: Session, recorder: FileRecorder, fork: ForkFiles | None, request: CallRequest) -> CallRequest:
    request = used_files.added_to(request, recorder, session.codec)
    if fork is None:
        return request

    def caution(ran_commands: bool) -> str:
        is_command = ran_commands or request.kind is CallKind.COMMAND
        who = request.tool.process or (other_processes.COMMAND if is_command else "")
        return other_processes.caution(who) if who else ""

    return replace(request, caution=caution, files_written_by=lambda call: [it.name() for it in fork.of_call(call)])


class _ReusedWrites:
    def __init__(
        self, maker: ChangeMaker, recorder: FileRecorder, past: list[FileChange], fork: ForkFiles | None
    ) -> None:
        self._maker, self._recorder, self._past, self._fork = maker, recorder, past, fork

    def make(self, call: LiveCall, recorded: CallRecord) -> None:
        """A write that the run has already is made again only if its step has undone it since."""
        fork, author = self._fork, self._recorder.author(call.row)
        if had := [it for it in (*self._past, *self._recorder.made) if recorded.id in it.calls]:
            for change in had:
                if (fork and fork.is_rewound(call.task, change)) or self._maker.is_undone(change):
                    self._maker.make(change, author)
        elif fork:
            for change in fork.of_call(recorded.original):
                self._maker.make(change, author)
        self._recorder.commit()
