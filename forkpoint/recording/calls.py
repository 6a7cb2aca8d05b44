"""The one wrapper around every model and tool call. It commits before the call and after it."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from langgraph.errors import GraphBubbleUp

from forkpoint.approvals.approval_queue import without_blocking
from forkpoint.integrations import model_text, tool_code
from forkpoint.integrations.effect_detector import EffectDetector
from forkpoint.integrations.token_usage import Tokens
from forkpoint.masking import SECRETS
from forkpoint.recording import call_effects, profile_hook, tracebacks
from forkpoint.recording.activity import CALLS, INSIDE, Activity, LiveCall, Task
from forkpoint.recording.output import LONGEST_ERROR, OutputRecorder
from forkpoint.recording.pause_gate import PauseGate
from forkpoint.recording.requests import CallRequest, signature
from forkpoint.recording.tool_reads import ToolReads
from forkpoint.replay import recorded_answers
from forkpoint.replay.call_resolver import Attempt, CallResolver
from forkpoint.store.postgres import outages
from forkpoint.store.postgres.connection import Database
from forkpoint.store.postgres.writer import Recorder
from forkpoint.text import one_line, shortened, storable

_STILL_RUNNING = "select 1 from runs_call where id = %s and status = 'running'"


@dataclass(frozen=True)
class _Ending:
    status: str
    seconds: float
    raised: Exception | None
    arguments: dict[str, Any]
    before: dict[str, str]

    @property
    def is_its_own(self) -> bool:
        """False if losing the database may be what ended the call, which then counts as cut short."""
        return self.status != "stopped" and not outages.is_outage(self.raised)

    def columns(self, database: Database) -> dict[str, Any]:
        return {
            "status": self.status,
            "seconds": self.seconds,
            "raised": None if self.raised is None else call_effects.raised(database, self.raised),
            "changed": call_effects.changed_arguments(database, self.arguments, self.before),
        }


class Call:
    """If `answered`, use `result` and do not make the call. Otherwise make it, then `finish`.

    If a person changed its arguments, they are in `edited`.
    """

    def __init__(
        self, output: OutputRecorder, live: LiveCall, edited: dict[str, Any] | None, is_durable: bool = True
    ) -> None:
        self.is_durable = is_durable
        self._output, self.live, self.row, self.edited = output, live, live.row, edited
        self.answered = False
        self.result: Any = None
        self.cell: str | None = None
        self.is_whole = True
        self.is_cached = False  # the agent's own cache answered it
        self.tokens: Tokens | None = None
        self.error = ""

    def stream(self, text: str) -> None:
        if text:
            self._output.stream(self.row, text)

    def finish(self, result: Any, tokens: Tokens | None = None, error: str = "") -> None:
        self.result, self.tokens, self.error = result, tokens, error

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Marks the graphs and agents that start in this block as inside the call."""
        tokens = CALLS.set((*CALLS.get(), self.live.key)), INSIDE.set((*INSIDE.get(), self.live))
        listeners = [it for it in profile_hook.LISTENERS.get() if not isinstance(it, EffectDetector)]
        try:
            with profile_hook.listening(*listeners, *filter(None, [self.live.own_effects])):
                yield
        finally:
            CALLS.reset(tokens[0])
            INSIDE.reset(tokens[1])


class CallRecorder:
    def __init__(
        self, recorder: Recorder, activity: Activity, gate: PauseGate, output: OutputRecorder, clearing: CallResolver
    ) -> None:
        self._recorder, self._gate, self._output, self._clearing = recorder, gate, output, clearing
        self._database, self._activity = recorder.database, activity
        self.write_again: Callable[[list[list[Any]]], None] = lambda writes: None  # to the Store
        self.read_again: Callable[[str], list[Any]] = lambda asked: []  # from the Store

    def making(self, task: Task, request: CallRequest) -> AbstractContextManager[Call]:
        """Blocks first, if the call waits for a person."""
        attempt = self._attempt(task, request)
        with self._clearing.giving_back(attempt):
            return self._making(self._cleared(attempt))

    async def making_later(self, task: Task, request: CallRequest) -> AbstractContextManager[Call]:
        attempt = self._attempt(task, request)
        if attempt.needs_a_person:
            with self._clearing.giving_back(attempt):
                attempt = await without_blocking(functools.partial(self._cleared, attempt))
        return self._making(attempt)

    def _attempt(self, task: Task, request: CallRequest) -> Attempt:
        self._recorder.retreat.give_up_enclosing()
        with self._activity.preparing():
            SECRETS.learn_what_a_step_set()
            request.sources.readers["store"] = self.read_again
            return self._clearing.attempt(task, request)

    def _cleared(self, attempt: Attempt) -> Attempt:
        with self._activity.preparing():
            return self._clearing.cleared(attempt)

    @contextmanager
    def _making(self, attempt: Attempt) -> Iterator[Call]:
        live = LiveCall(attempt.task, attempt.key, attempt.plan.may_connect)
        if attempt.is_live:
            with self._gate.calling(live), self._live(attempt, live) as call:
                yield call
        else:
            with self._activity.preparing():
                call = self._answered(attempt, live)
            yield call
        if attempt.request.kind == "model":
            attempt.task.said = lambda: model_text.of_reply(call.result)

    @contextmanager
    def _live(self, attempt: Attempt, live: LiveCall) -> Iterator[Call]:
        is_tool, asked_at = attempt.request.kind == "tool", time.monotonic()
        arguments = attempt.content if is_tool else {}
        with self._recorder.retreat.awaiting(attempt.key) if is_tool else nullcontext():
            call = self._begin(
                attempt, live, source="live", status="running", code=tool_code.digest_of(attempt.request.tool)
            )
            before = call_effects.mutable_arguments(self._database, arguments)
            if is_tool:
                live.reads = ToolReads(self._database, attempt.request.sources)
                guard = self._clearing.guard(attempt)
                live.own_effects = EffectDetector(tool_code.package_of(attempt.request.tool), guard)
            self._recorder.confirm(asked_at)
            started, status, raised = time.monotonic(), "stopped", None
            try:
                yield call
                status = "failed" if call.error else "finished"
                encoder = self._database.encoder()
                call.cell, call.is_whole = encoder.exact(call.result), not encoder.lost
            except GraphBubbleUp:
                raise
            except Exception as error:
                status, call.error, raised = "failed", tracebacks.traceback_of(error), error
                raise
            finally:
                if live.reads:
                    live.reads.close()
                self._end(call, _Ending(status, time.monotonic() - started, raised, arguments, before))

    def _answered(self, attempt: Attempt, live: LiveCall) -> Call:
        answer = recorded_answers.of(self._database, attempt)
        if answer.note:
            self._output.log("note", answer.note)
        if answer.stored:
            with Call(self._output, live, None).entered():
                self.write_again(answer.stored)
        if answer.writes:
            attempt.request.sources.write_again(answer.writes)
        call = self._begin(attempt, live, **answer.columns)
        if answer.raised:
            raise answer.raised
        call.answered, call.result = True, answer.result
        return call

    def _begin(self, attempt: Attempt, live: LiveCall, **outcome: Any) -> Call:
        task, request, encoder = attempt.task, attempt.request, self._database.encoder()
        outcome = {"key": attempt.key, "match": attempt.match, **outcome}
        content = outcome.get("request") or attempt.cell or encoder.exact(attempt.content)
        gist = signature(request.name, self._database.read(content).json()) if request.kind == "tool" else ""
        is_durable = request.kind == "tool"  # to lose a model call only makes it again
        with self._recorder.commit(durable=is_durable) as wishes:
            live.row = self._recorder.add(
                "runs_call",
                checkpoint=task.scope.number,
                head=wishes.head or 0,
                step=task.scope.step,
                task=task.place,
                node=storable(task.name),
                path=task.path,
                within=INSIDE.get()[-1].row if INSIDE.get() else None,
                kind=request.kind,
                provider=storable(request.provider),
                name=storable(request.name),
                gist=storable(one_line(gist, 120)),
                given=encoder.exact(request.given) if request.given else None,
                **{**outcome, "request": content},
            )
        return Call(self._output, live, attempt.edited, is_durable)

    def _end(self, call: Call, ending: _Ending) -> None:
        streamed = self._output.end_stream(call.row)
        partial, outcome = "" if call.cell else storable(streamed), ending.columns(self._database)

        def write(database: Database) -> None:
            if database is self._database:
                self._store(database, call, result=call.cell, partial=partial, **outcome)
            elif ending.is_its_own and database.rows(_STILL_RUNNING, call.row):
                result = call.cell and database.encoder().exact(call.result)  # its values went with the connection
                self._store(database, call, result=result, partial=partial, **ending.columns(database))

        self._recorder.insist(write, call.is_durable)

    def _store(self, database: Database, call: Call, **outcome: Any) -> None:
        outcome.update(call.tokens.columns() if call.tokens else {})
        outcome.update({"source": "cached"} if call.is_cached else {})
        outcome.update(
            stored=database.encoder().exact(call.live.stored) if call.live.stored else None, is_whole=call.is_whole
        )
        if call.live.reads and call.live.own_effects:
            outcome.update(call.live.reads.columns(database), ran_graph=call.live.ran_graph)
            outcome.update(only_delegated=call.live.ran_graph and not call.live.own_effects.found)
        database.update("runs_call", call.row, error=storable(shortened(call.error, LONGEST_ERROR)), **outcome)
        if call.tokens:
            database.rows(
                "update runs_run set input_tokens = input_tokens + %s, output_tokens = output_tokens + %s"
                " where id = %s",
                call.tokens.input_tokens,
                call.tokens.output_tokens,
                self._recorder.run.id,
            )
