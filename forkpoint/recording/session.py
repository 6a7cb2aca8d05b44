"""The run that this process is recording. There is at most one."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from forkpoint.approvals.approval_queue import ApprovalQueue
from forkpoint.approvals.holds import Holds
from forkpoint.errors import InvalidError, MissingSecretError
from forkpoint.integrations import network_guard
from forkpoint.integrations.langgraph.questions import Questions
from forkpoint.recording import late_sealing, tracebacks
from forkpoint.recording.activity import Activity, Task
from forkpoint.recording.calls import CallRecorder
from forkpoint.recording.output import OutputRecorder
from forkpoint.recording.pause_gate import PauseGate
from forkpoint.recording.timeline import RunSaver
from forkpoint.replay.call_resolver import CallResolver
from forkpoint.replay.departures import Departure
from forkpoint.replay.journal import Journal
from forkpoint.replay.lineage import Lineage
from forkpoint.replay.planner import Planner
from forkpoint.replay.recorded_calls import RecordedCalls
from forkpoint.replay.recorded_decisions import RecordedDecisions
from forkpoint.replay.timeline_follower import TimelineFollower
from forkpoint.store.postgres.writer import Recorder
from forkpoint.text import one_line, storable


class Session:
    current: Session | None = None
    _refusing = False

    def __init__(self, recorder: Recorder, park: Callable[[], None]) -> None:
        self.recorder, self.database, self.run = recorder, recorder.database, recorder.run
        self.activity = Activity()
        self.output = OutputRecorder(recorder, self.activity)
        self.gate = PauseGate(recorder, self.activity, park)
        lineage = Lineage(recorder)
        self.recording = RecordedCalls(recorder, lineage)
        self.follower = TimelineFollower(
            recorder, lineage, self.recording, lambda note: self._stop(status="cancelled", note=note)
        )
        self.saver = RunSaver(recorder, self.output, self.gate, self.follower)
        self.journal = Journal(recorder, self.saver.slots_of)
        self.desk = ApprovalQueue(recorder, self.gate)
        self.holds = Holds(self.database, self.activity, self.desk)
        self.questions = Questions(recorder, self.desk)
        planner = Planner(recorder, lineage, self.recording)
        clearing = CallResolver(recorder, self.journal, self.holds, self.questions, self.follower, planner)
        self.calls = CallRecorder(recorder, self.activity, self.gate, self.output, clearing)
        self.fork_scope = self._unentered_fork_scope()
        self.was_interrupted = False  # after which LangGraph counts its recursion limit anew
        self._reported: list[BaseException] = []
        if self.run.replay.is_test:
            self.desk.decided_already = RecordedDecisions(recorder, self.follower).of
        if self.run.replay.is_strict and not self.run.replay.allow_network:
            network_guard.guard(self.activity, self._refuse_connection)

    @classmethod
    def in_step(cls) -> tuple[Session, Task] | None:
        """The session and the task, if the caller is part of a step."""
        if cls._refusing:
            raise InvalidError("Routing calls a model or a tool, which Forkpoint does not do before a fork starts.")
        task = cls.current and cls.current.activity.task()
        return (cls.current, task) if cls.current and task else None

    @classmethod
    def for_tool(cls, name: str) -> tuple[Session, Task] | None:
        """Outside a step nothing can wait for a person, so a held tool is refused there."""
        here = cls.in_step()
        if here is None and cls.current and name in cls.current.run.policy.tools:
            raise InvalidError(f"{name} is held for approval, and was called outside any step, so it did not run.")
        return here

    @classmethod
    @contextmanager
    def refusing_calls(cls) -> Iterator[None]:
        cls._refusing = True
        try:
            yield
        finally:
            cls._refusing = False

    def start_over(self) -> None:
        """The graph is called again, so its unfinished tasks will make their calls again."""
        self.activity.start_over()
        self.activity.asked_before = self.questions.askers()
        self.journal.read(self.was_interrupted)

    def pending_input(self) -> dict[str, Any] | None:
        """`{"input": ...}` until the turn's first checkpoint is stored."""
        row = self.database.rows("select pending from runs_run where id = %s", self.run.id)[0]
        pending: dict[str, Any] | None = json.loads(row["pending"])
        return pending

    def report(self, error: BaseException) -> None:
        """Logs a traceback once, at the innermost step that the error passes through."""
        if not any(error is known for known in self._reported):
            self._reported.append(error)
            self.output.log("traceback", tracebacks.traceback_of(error))

    def warn(self, text: str) -> None:
        """Puts a sentence on the run's page and in its `warnings`, once."""
        with self.recorder.commit():
            query = "update runs_run set warnings = warnings || %s::text where id = %s and %s <> all(warnings)"
            self.database.rows(query, storable(text), self.run.id, storable(text))

    def count_open_step(self) -> None:
        """Adds the time of a step that stopped short of its checkpoint."""
        if root := self.activity.root:
            with self.recorder.commit(""):
                query = "update runs_run set seconds = seconds + %s where id = %s"
                self.database.rows(query, self.gate.clock() - root.started, self.run.id)

    def finish(self, output: Any, gist: str) -> None:
        encoder = self.database.encoder()
        is_state = self.activity.root and self.activity.root.kind == "langgraph"  # so its cells are stored already
        self._end(
            status="finished",
            output=encoder.exact(output) if is_state else encoder.view(output),
            outcome=storable(one_line(gist, 200)),
        )

    def fail(self, error: BaseException) -> None:
        if isinstance(error, MissingSecretError) and self.saver.head is not None and not self.run.replay.is_test:
            with self.recorder.change_status():  # it can go on once the secret is there
                self.recorder.set(holder=None, status="paused", note=storable(str(error)))
            return
        if self.activity.root:
            self.report(error)
            self.count_open_step()
        self._end(status="failed", error=storable(tracebacks.summary_of(error))[:4000])

    def _refuse_connection(self, task: Task, reason: str) -> NoReturn:
        self.follower.leave(task.scope.number, Departure(reason))
        self._stop(status="failed", error=storable(reason))

    def _stop(self, **values: Any) -> NoReturn:
        """Ends the run from within a step, which gets no say in that."""
        self._end(**values)
        self.recorder.wishes()  # this process no longer holds the run, and so leaves
        raise AssertionError

    def _end(self, **values: Any) -> None:
        with self.recorder.change_status():
            if values["status"] != "cancelled":
                self.follower.end(self.saver.head or 0, values.get("output"), values.get("error"))
            self.output.write_pending()
            late_sealing.seal(self.recorder)
            self.database.rows(
                "update runs_call set status = 'stopped' where run_id = %s and status = 'running'", self.run.id
            )
            self.database.rows(
                "update runs_approval set status = 'withdrawn' where run_id = %s and status = 'pending'", self.run.id
            )
            self.recorder.set(holder=None, **{"note": "", **values})

    def _unentered_fork_scope(self) -> tuple[str, list[str]] | None:
        """The subgraph that a new fork must get back into, and the namespaces around it."""
        if self.run.forked_at is None or self.saver.head != self.run.forked_at:
            return None
        query = "select namespace, enclosing from runs_checkpoint where run_id = %s and number = %s"
        row = self.database.rows(query, self.run.id, self.run.forked_at)[0]
        return (row["namespace"], row["enclosing"]) if row["enclosing"] else None
