"""One run while a process records it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

from forkpoint.errors import InvalidError
from forkpoint.masking import SECRETS, sealed_text
from forkpoint.recording import context, tracebacks
from forkpoint.recording.activity import RunActivity
from forkpoint.recording.calls import CallRecorder
from forkpoint.recording.context import Context, here
from forkpoint.recording.output import OutputRecorder
from forkpoint.recording.outside_effects import EffectRecorder
from forkpoint.recording.source.code_places import CodePlaces
from forkpoint.recording.steps import Task
from forkpoint.recording.timeline import TimelineRecorder
from forkpoint.store.protocols import PagesToWake, Writer
from forkpoint.store.runs import RunEnding
from forkpoint.text import one_line, storable

_ROUTING_CALLS = (
    "Routing calls a model or a tool, or makes a request or runs a command. Forkpoint does none of that before a fork"
    " starts."
)
S = TypeVar("S", bound="Session")


class Session:
    """Records a run's steps, calls and output, and changes nothing that the agent does. It needs only a writer."""

    _owner: ClassVar[Session | None] = None  # the one that has the whole process
    refuses_calls: ClassVar[bool] = False

    def __init__(self, writer: Writer) -> None:
        self.writer, self.codec, self.run = writer, writer.codec, writer.run
        self.activity = RunActivity()
        self.output = OutputRecorder(writer, self.activity)
        self.timeline = TimelineRecorder(writer, self.output)
        self.calls = CallRecorder(writer, self.activity, self.output)
        self.effects = EffectRecorder(self.output)
        self.after_task: Callable[[], None] = lambda: None
        self.is_open = self.has_ended = False
        self._reported: list[BaseException] = []

    @classmethod
    def current(cls: type[S]) -> S | None:
        """The session that the caller is a part of, if that is of this class."""
        found = here().session or Session._owner
        return found if isinstance(found, cls) and found.is_open else None

    @classmethod
    def in_step(cls: type[S]) -> tuple[S, Task] | None:
        """The session and the task, if the caller is part of a step."""
        if Session.refuses_calls:
            raise InvalidError(_ROUTING_CALLS)
        session = cls.current()
        task = session and session.activity.task()
        return (session, task) if session and task else None

    @classmethod
    def for_tool(cls: type[S], name: str) -> tuple[S, Task] | None:
        """Outside a step nothing can wait for a person, so a held tool is refused there."""
        step = cls.in_step()
        if step is None and (session := cls.current()) and name in session.run.policy.tools:
            raise InvalidError(f"{name} is held for approval, and was called outside any step, so it did not run.")
        return step

    @staticmethod
    @contextmanager
    def refusing_calls() -> Iterator[None]:
        """For a worker's process that checks a fork: no thread may call a model or a tool in this block."""
        Session.refuses_calls = True
        try:
            yield
        finally:
            Session.refuses_calls = False

    @contextmanager
    def recording(self, owns_process: bool = False) -> Iterator[None]:
        """What this block does belongs to the run. If it `owns_process`, so does every thread with no context."""
        self.is_open, self.activity.adopts_threads = True, owns_process
        if owns_process:
            Session._owner = self
        self.output.start()
        try:
            with context.entered(Context(self)):
                yield
        finally:
            self.has_ended = True
            self.is_open = False
            self.output.stop()

    @staticmethod
    def has_guarded_fork_ended() -> bool:
        """Whether this process was that of a fork whose effects need permission. A thread or `atexit` may go on."""
        owner = Session._owner
        return bool(owner and owner.has_ended and owner.run.parent and owner.run.replay.tools != "live")

    @property
    def places(self) -> CodePlaces:
        return self.calls.places

    def clock(self) -> float:
        return time.monotonic()

    def compares_only_tuning(self) -> bool:
        """Whether 0.1.0 began this family. Its model calls hold few settings, and are found again by those."""
        return False

    def records_direct_call(self, tool: str) -> bool:
        """Whether calling that tool's own function is a call of the tool."""
        return True

    def report(self, error: BaseException) -> None:
        """Logs a traceback once, at the innermost step that the error passes through."""
        if not any(error is known for known in self._reported):
            self._reported.append(error)
            self.output.log("traceback", tracebacks.traceback_of(error))

    def warn(self, text: str) -> None:
        """Puts a sentence on the run's page and in its `warnings`, once."""
        with self.writer.commit():
            self.writer.add_warning(storable(text))

    def count_open_step(self) -> None:
        """Adds the time of a step that stopped short of its checkpoint."""
        if root := self.activity.root:
            with self.writer.commit(PagesToWake.NOBODY):
                self.writer.add_seconds(self.clock() - root.started)

    def seal_typed_secrets(self) -> None:
        """Seals, inside a commit, those that people typed and only this process knows, such as a remote worker's."""
        self.writer.reseal(lambda data: sealed_text.sealed(SECRETS, data) if SECRETS.keys else data, SECRETS.mask)

    def finish(self, output: Any, gist: str) -> None:
        encoder = self.codec.encoder()
        is_state = self.activity.root and self.activity.root.kind == "langgraph"  # so its cells are stored already
        cell = encoder.exact(output) if is_state else encoder.view(output)
        self._end(RunEnding("finished", cell, storable(one_line(gist, 200))))

    def fail(self, error: BaseException) -> None:
        if self.activity.root:
            self.report(error)
            self.count_open_step()
        self._end(RunEnding("failed", error=storable(tracebacks.summary_of(error))[:4000]))

    def _end(self, ending: RunEnding) -> None:
        with self.writer.commit(PagesToWake.EVERYONE):
            self.output.write_pending()
            self.seal_typed_secrets()
            self.writer.end(ending)
