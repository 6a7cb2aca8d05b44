"""The call wrapper of a run whose calls may be answered from a recording, or held for a person."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from forkpoint.approvals.approval_queue import without_blocking
from forkpoint.approvals.pause_gate import PauseGate
from forkpoint.recording.activity import RunActivity
from forkpoint.recording.calls import Call, CallRecorder, note_words
from forkpoint.recording.context import left_alone
from forkpoint.recording.output import OutputRecorder
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.steps import LiveCall, Task
from forkpoint.recording.variables.calls import CallVariables
from forkpoint.replay import recorded_answers
from forkpoint.replay.call_resolver import CallResolver, PlannedCall
from forkpoint.store import variable_changes
from forkpoint.store.protocols import Writer


class ResolvingCallRecorder(CallRecorder):
    variables: CallVariables | None

    def __init__(
        self,
        writer: Writer,
        activity: RunActivity,
        output: OutputRecorder,
        gate: PauseGate,
        resolver: CallResolver,
        end_try: Callable[[], None],
    ) -> None:
        super().__init__(writer, activity, output)
        self._gate, self._resolver, self._end_try = gate, resolver, end_try

    def making(self, task: Task, request: CallRequest) -> AbstractContextManager[Call]:
        """Blocks first, if the call waits for a person."""
        attempt = self._attempt(task, request)
        with self._resolver.giving_back(attempt):
            return self._making(self._cleared(attempt))

    async def making_later(self, task: Task, request: CallRequest) -> AbstractContextManager[Call]:
        attempt = self._attempt(task, request)
        if attempt.needs_a_person:
            with self._resolver.giving_back(attempt):
                attempt = await without_blocking(functools.partial(self._cleared, attempt))
        return self._making(attempt)

    def _attempt(self, task: Task, request: CallRequest) -> PlannedCall:
        with self._activity.preparing():
            return self._resolver.attempt(self._identified(task, request))

    def _cleared(self, attempt: PlannedCall) -> PlannedCall:
        with self._activity.preparing():
            return self._resolver.cleared(attempt)

    def _making(self, attempt: PlannedCall) -> AbstractContextManager[Call]:
        if attempt.is_live:
            self._resolver.note_live(attempt)
            if attempt.plan.note:
                self._output.log("note", attempt.plan.note)
            making = self._live(attempt, self._gate.calling, attempt.plan.may_connect, self._resolver.guard(attempt))
            return self._last(making) if attempt.plan.is_last else making
        return self._answered(attempt)

    @contextmanager
    def _last(self, making: AbstractContextManager[Call]) -> Iterator[Call]:
        try:
            with making as call:
                yield call
        finally:
            self._end_try()

    @contextmanager
    def _answered(self, attempt: PlannedCall) -> Iterator[Call]:
        live = LiveCall(attempt.task, attempt.key, attempt.plan.may_connect)
        with self._activity.preparing():
            recorded = attempt.journalled or attempt.plan.recorded
            if recorded and self.variables:  # before its arguments change, since a variable may hold one of those
                changes = variable_changes.of_call(self._codec, recorded.writes)
                self.variables.tracker.repeat(changes, even_if_made=not attempt.journalled)
            answer = recorded_answers.of(self._codec, attempt)
            if answer.note:
                self._output.log("note", answer.note)
            if answer.stored:
                with Call(self._output, live, None).entered(), left_alone():
                    self.write_again(answer.stored)
            if answer.writes:
                attempt.request.sources.write_again(answer.writes)
            call = self._begin(answer.call, live, answer.outcome)
            if recorded:
                for listener in self.when_reused:
                    listener(live, recorded)
        if answer.raised:
            raise answer.raised
        call.answered, call.result = True, answer.result
        yield call
        note_words(attempt, call)
