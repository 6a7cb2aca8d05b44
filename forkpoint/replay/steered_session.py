"""A run that Forkpoint steers as well as records."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from forkpoint.approvals.approval_queue import ApprovalQueue
from forkpoint.approvals.holds import Holds
from forkpoint.approvals.pause_gate import PauseGate
from forkpoint.cached_attribute import cached_property
from forkpoint.errors import MissingSecretError
from forkpoint.recording.requests import DIRECT
from forkpoint.recording.session import Session
from forkpoint.recording.steps import Task
from forkpoint.recording.variables.calls import CallVariables
from forkpoint.recording.variables.tracker import VariableTracker
from forkpoint.replay.cache_history import CacheHistory
from forkpoint.replay.call_plan import RecordedQuestion
from forkpoint.replay.call_resolver import CallResolver
from forkpoint.replay.departures import Departure
from forkpoint.replay.effect_guard import GuardedEffectRecorder
from forkpoint.replay.journal import Journal
from forkpoint.replay.lineage import Lineage
from forkpoint.replay.pausing_timeline import PausingTimelineRecorder
from forkpoint.replay.planner import Planner
from forkpoint.replay.prompt_changes import PromptChanges
from forkpoint.replay.recorded_calls import RecordedCalls
from forkpoint.replay.recorded_decisions import RecordedDecisions
from forkpoint.replay.resolving_calls import ResolvingCallRecorder
from forkpoint.replay.ruled_decisions import RuledDecisions
from forkpoint.replay.timeline_follower import TimelineFollower
from forkpoint.store.calls import CallKey
from forkpoint.store.protocols import Controls, PagesToWake, Reader, Writer
from forkpoint.store.runs import RunEnding
from forkpoint.text import storable

_TRIED = "It was a try of one model call, and ended with that."


class SteeredSession(Session):
    """A `Session` that Forkpoint controls.

    It can pause, hold a call for a person, and answer a call from what this run or its ancestors recorded.
    """

    def __init__(self, writer: Writer, reader: Reader, controls: Controls, park: Callable[[], None]) -> None:
        """`park` blocks until the run is taken up again."""
        super().__init__(writer)
        run, self.reader, self.controls = writer.run, reader, controls
        self.gate = PauseGate(writer, controls, self.activity, park)
        self.approvals = ApprovalQueue(reader, writer, controls, self.gate)
        self.holds = Holds(self.codec, reader, self.activity, self.approvals)
        lineage = Lineage(reader, run)
        self.journal, self.recorded_calls = Journal(reader, run), RecordedCalls(reader, run, lineage)
        self.cache_history = CacheHistory(reader, writer, lineage)
        self.follower = TimelineFollower(
            reader, writer, lineage, self.recorded_calls, lambda note: self._stop(RunEnding("cancelled", note=note))
        )
        planner = Planner(reader, run, lineage, self.recorded_calls)
        prompts = PromptChanges(reader, run, lambda error: self._stop(RunEnding("failed", error=storable(error))))
        resolver = CallResolver(writer, self.journal, self.holds, self.follower, planner, prompts, self._ask_again)
        self.calls = ResolvingCallRecorder(
            writer,
            self.activity,
            self.output,
            self.gate,
            resolver,
            lambda: self._stop(RunEnding("cancelled", note=_TRIED)),
        )
        self.variables = VariableTracker(self.codec, self.warn)
        self.calls.variables = CallVariables(self.variables)
        self.effects: GuardedEffectRecorder = GuardedEffectRecorder(
            self.output, reader, run, self.holds, self.follower, self.journal
        )
        self.timeline = PausingTimelineRecorder(writer, self.output, self.gate, self.follower)
        self.was_interrupted = False  # after which LangGraph counts its recursion limit anew
        if run.replay.is_test:
            self.approvals.decided_already = RecordedDecisions(self.codec, self.follower).of
        elif run.replay.unrecorded is not None:
            self.approvals.decided_already = RuledDecisions(
                reader,
                run,
                run.replay.unrecorded,
                lineage.later_decisions,
                lambda note: self._stop(RunEnding("cancelled", note=note)),
            ).of

    def clock(self) -> float:
        return self.gate.clock()

    def compares_only_tuning(self) -> bool:
        return self._began_in_0_1_0

    def records_direct_call(self, tool: str) -> bool:
        """An older recording has the function's work as its caller's. So do its forks, unless they stop the tool."""
        if self.run.sees_direct_calls:
            return True
        if self.run.replay.is_test:
            return tool in self._called_directly
        mode = self.run.replay.chosen_for([tool])
        return self.run.policy.holds([tool]) or mode == "ask" or isinstance(mode, dict)

    def start_over(self) -> None:
        """The graph is called again, so its unfinished tasks will make their calls again."""
        self.activity.start_over()
        self.activity.asked_before = {it.task for it in self.reader.approvals(self.run.id, prefix="interrupt ")}
        with self.writer.commit(PagesToWake.NOBODY):  # these only enclosed what a dropped process was waiting for
            self.writer.stop_calls()
        self.journal.read(self.was_interrupted)

    def fail(self, error: BaseException) -> None:
        if isinstance(error, MissingSecretError) and self.timeline.head is not None and not self.run.replay.is_test:
            with self.writer.commit(PagesToWake.EVERYONE):  # it can go on once the secret is there
                self.controls.rest("paused", storable(str(error)), lets_go=True)
        else:
            super().fail(error)

    def refuse(self, task: Task, reason: str) -> NoReturn:
        """Fails a strict replay before its step does what it may not."""
        self.follower.leave(task.scope.number, Departure(reason))
        self._stop(RunEnding("failed", error=storable(reason)))

    def _ask_again(self, task: Task, call: CallKey, recorded: list[RecordedQuestion]) -> bool:
        """How a question is asked depends on the agent's library."""
        raise NotImplementedError

    @cached_property
    def _began_in_0_1_0(self) -> bool:
        with self.writer.commit(PagesToWake.NOBODY, durable=False):
            first = self.reader.first_prompt(self.run.family)
            return first is not None and self.codec.read(first).get("client") is None

    @cached_property
    def _called_directly(self) -> set[str]:
        """The tools whose direct calls are in the recording."""
        with self.recorded_calls.lock:
            calls = [self.reader.call(it.id) for it in self.recorded_calls.unused_writes() if it.kind.policy.is_tool]
            return {it.name for it in calls if it.given and self.codec.read(it.given).get(DIRECT)}

    def _stop(self, ending: RunEnding) -> NoReturn:
        """Ends the run from within a step, which gets no say in that."""
        self._end(ending)
        with self.writer.commit(PagesToWake.NOBODY):  # this process no longer holds the run, and so leaves
            raise AssertionError

    def _end(self, ending: RunEnding) -> None:
        with self.writer.commit(PagesToWake.NOBODY):
            if ending.status != "cancelled":
                self.follower.end(self.timeline.head or 0, ending.output, ending.error)
            super()._end(ending)
