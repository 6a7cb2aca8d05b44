"""The one wrapper around every model and tool call. It commits before the call and after it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from langgraph.errors import GraphBubbleUp

from .. import outages
from ..approvals.desk import without_blocking
from ..masking import SECRETS
from ..text import one_line, storable
from . import effects, failures, speech
from .activity import CALLS, Task
from .clearing import Attempt, Clearing
from .database import Database
from .gate import Gate
from .journal import Recorded
from .output import Output
from .recorder import Recorder
from .requests import Request, signature

Tokens = tuple[int, int]

_OUTCOME = ("status", "result", "raised", "changed", "error")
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
            "raised": None if self.raised is None else effects.raised(database, self.raised),
            "changed": effects.changed_arguments(database, self.arguments, self.before),
        }


class Call:
    """If `answered`, use `result` and do not make the call. Otherwise make it, then `finish`.

    If a person changed its arguments, they are in `edited`.
    """

    def __init__(self, output: Output, row: int, key: str, edited: dict[str, Any] | None) -> None:
        self._output, self.row, self.key, self.edited = output, row, key, edited
        self.answered = False
        self.result: Any = None
        self.cell: str | None = None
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
        token = CALLS.set((*CALLS.get(), self.key))
        try:
            yield
        finally:
            CALLS.reset(token)


class Calls:
    def __init__(self, recorder: Recorder, gate: Gate, output: Output, clearing: Clearing) -> None:
        self._recorder, self._gate, self._output, self._clearing = recorder, gate, output, clearing
        self._database = recorder.database

    def making(self, task: Task, request: Request) -> AbstractContextManager[Call]:
        """Blocks first, if the call waits for a person."""
        SECRETS.learn_environment()
        self._recorder.retreat.give_up_enclosing()
        return self._making(self._clearing.cleared(self._clearing.attempt(task, request)))

    async def making_later(self, task: Task, request: Request) -> AbstractContextManager[Call]:
        SECRETS.learn_environment()
        self._recorder.retreat.give_up_enclosing()
        attempt = self._clearing.attempt(task, request)
        if attempt.needs_a_person:
            return self._making(await without_blocking(lambda: self._clearing.cleared(attempt)))
        return self._making(attempt)

    @contextmanager
    def _making(self, attempt: Attempt) -> Iterator[Call]:
        if attempt.recorded or attempt.verdict:
            call = self._answered(attempt, attempt.recorded) if attempt.recorded else self._stood_in(attempt)
            yield call
        else:
            with self._gate.calling(attempt.key), self._live(attempt) as call:
                yield call
        if attempt.request.kind == "model":
            attempt.task.said = lambda: speech.of_reply(call.result)

    @contextmanager
    def _live(self, attempt: Attempt) -> Iterator[Call]:
        is_tool, asked_at = attempt.request.kind == "tool", time.monotonic()
        arguments = attempt.content if is_tool else {}
        with self._recorder.retreat.awaiting(attempt.key) if is_tool else nullcontext():
            call = self._begin(attempt, attempt.key, source="live", status="running")
            before = effects.mutable_arguments(self._database, arguments)
            self._recorder.confirm(asked_at)
            started, status, raised = time.monotonic(), "stopped", None
            try:
                yield call
                status = "failed" if call.error else "finished"
                call.cell = self._database.encoder().exact(call.result)
            except GraphBubbleUp:
                raise
            except Exception as error:
                status, call.error, raised = "failed", failures.traceback_of(error), error
                raise
            finally:
                self._end(call, _Ending(status, time.monotonic() - started, raised, arguments, before))

    def _answered(self, attempt: Attempt, recorded: Recorded) -> Call:
        if recorded.key != attempt.key:
            note = f"{recorded.gist or attempt.request.name} had been called before this point. The code asked for it"
            self._output.log("note", f"{note} again with other arguments, and was given the recorded result.")
        outcome = {name: getattr(recorded, name) for name in _OUTCOME}
        call = self._begin(attempt, recorded.key, source="recorded", **outcome)
        if recorded.changed:
            effects.change_again(self._database, attempt.content, recorded.changed)
        if recorded.result is None:
            raise self._database.decode(str(recorded.raised))
        call.answered, call.result = True, self._database.decode(recorded.result)
        return call

    def _stood_in(self, attempt: Attempt) -> Call:
        request, verdict, encoder = attempt.request, attempt.verdict, self._database.encoder()
        assert verdict
        if verdict.decision == "respond":
            result, outcome = request.as_result(verdict.value), {"status": "finished"}
        else:
            words = verdict.refusal(f"the call of {request.name}")
            outcome = {"status": "failed", "error": storable(words)}
            if request.as_refusal is None:
                self._begin(
                    attempt, attempt.key, source="stub", raised=encoder.exact(PermissionError(words)), **outcome
                )
                raise PermissionError(words)
            result = request.as_refusal(words)
        call = self._begin(attempt, attempt.key, source="stub", result=encoder.exact(result), **outcome)
        call.answered, call.result = True, result
        return call

    def _begin(self, attempt: Attempt, key: str, **outcome: Any) -> Call:
        task, request = attempt.task, attempt.request
        content = self._database.encoder().exact(attempt.content)
        gist = signature(request.name, self._database.read(content).json()) if request.kind == "tool" else ""
        with self._recorder.commit() as wishes:
            row: int = self._recorder.add(
                "runs_call",
                checkpoint=task.scope.number,
                head=wishes.head or 0,
                step=task.scope.step,
                task=task.place,
                node=storable(task.name),
                key=key,
                kind=request.kind,
                name=storable(request.name),
                gist=storable(one_line(gist, 120)),
                request=content,
                **outcome,
            )
        return Call(self._output, row, key, attempt.edited)

    def _end(self, call: Call, ending: _Ending) -> None:
        streamed = self._output.end_stream(call.row)
        partial, outcome = "" if call.cell else storable(streamed), ending.columns(self._database)

        def write(database: Database) -> None:
            if database is self._database:
                self._store(database, call, result=call.cell, partial=partial, **outcome)
            elif ending.is_its_own and database.rows(_STILL_RUNNING, call.row):
                result = call.cell and database.encoder().exact(call.result)  # its values went with the connection
                self._store(database, call, result=result, partial=partial, **ending.columns(database))

        self._recorder.insist(write)

    def _store(self, database: Database, call: Call, **outcome: Any) -> None:
        read, written = call.tokens or (None, None)
        database.update(
            "runs_call", call.row, error=storable(call.error), input_tokens=read, output_tokens=written, **outcome
        )
        if call.tokens:
            database.rows(
                "update runs_run set input_tokens = input_tokens + %s, output_tokens = output_tokens + %s"
                " where id = %s",
                *call.tokens,
                self._recorder.run.id,
            )
