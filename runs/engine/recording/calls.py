"""The one wrapper around every model and tool call. It commits before the call and after it."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from langgraph.errors import GraphBubbleUp

from ..masking import SECRETS
from ..text import one_line, storable
from ..values.blobs import digest
from . import failures
from .activity import CALLS, Activity, Task
from .journal import Journal
from .output import Output
from .recorder import Recorder

Tokens = tuple[int, int]


@dataclass(frozen=True)
class Request:
    kind: str
    name: str
    content: dict[str, Any]
    identity: Any  # what makes two calls the same call
    gist: str = ""


class Call:
    """If `answered`, use `result` and do not make the call. Otherwise make it, then `finish`."""

    def __init__(self, output: Output, row: int, key: str) -> None:
        self._output, self.row, self.key = output, row, key
        self.answered = False
        self.result: Any = None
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
    def __init__(self, recorder: Recorder, activity: Activity, output: Output, journal: Journal) -> None:
        self._recorder, self._activity, self._output, self._journal = recorder, activity, output, journal
        self._database = recorder.database
        self._counts: Counter[tuple[str, str]] = Counter()

    def start_over(self) -> None:
        """The graph is called again, so its unfinished tasks will make their calls again."""
        self._counts.clear()
        self._journal.read()

    @contextmanager
    def making(self, task: Task, request: Request) -> Iterator[Call]:
        SECRETS.learn_environment()
        key = self._key(task, request)
        recorded = self._journal.take(task, key)
        if recorded and recorded.key != key:
            note = f"{recorded.gist or request.name} had been called before this point. The code asked for it again"
            self._output.log("note", f"{note} with other arguments, and was given the recorded result.")
            key = recorded.key
        call = Call(self._output, self._begin(task, request, key, recorded.result if recorded else None), key)
        if recorded:
            call.answered, call.result = True, self._database.decode(recorded.result)
            yield call
            return
        started = time.monotonic()
        try:
            with self._activity.calling(key):
                yield call
        except (GraphBubbleUp, GeneratorExit):
            self._end(call, started, "stopped")
            raise
        except BaseException as error:
            call.error = failures.traceback_of(error)
            self._end(call, started, "failed")
            raise
        self._end(call, started, "failed" if call.error else "finished")

    def _key(self, task: Task, request: Request) -> str:
        """Names the call within its task: what it asks, and how often that was asked before."""
        asked = json.dumps([request.kind, self._database.look(request.identity)], sort_keys=True)
        key = f"{storable(request.name)} {digest(asked.encode())}"
        with self._activity.lock:
            self._counts[task.namespace, key] += 1
            return f"{key} {self._counts[task.namespace, key]}"

    def _begin(self, task: Task, request: Request, key: str, recorded: str | None) -> int:
        content = self._database.encoder().exact(request.content)
        with self._recorder.commit() as wishes:
            row: int = self._recorder.add(
                "runs_call",
                checkpoint=task.scope.number,
                head=wishes.head or 0,
                step=task.scope.step,
                task=task.namespace,
                node=storable(task.name),
                key=key,
                kind=request.kind,
                name=storable(request.name),
                gist=storable(one_line(request.gist, 120)),
                request=content,
                result=recorded,
                source="live" if recorded is None else "recorded",
                status="running" if recorded is None else "finished",
            )
        return row

    def _end(self, call: Call, started: float, status: str) -> None:
        seconds = time.monotonic() - started
        has_result = status == "finished" or call.result is not None
        result = self._database.encoder().exact(call.result) if has_result else None
        read, written = call.tokens or (None, None)
        with self._recorder.commit():
            partial = self._output.end_stream(call.row)
            self._database.update(
                "runs_call",
                call.row,
                status=status,
                result=result,
                error=storable(call.error),
                partial="" if has_result else storable(partial),
                seconds=seconds,
                input_tokens=read,
                output_tokens=written,
            )
            if call.tokens:
                self._database.rows(
                    "update runs_run set input_tokens = input_tokens + %s, output_tokens = output_tokens + %s"
                    " where id = %s",
                    *call.tokens,
                    self._recorder.run.id,
                )


def signature(name: str, arguments: Any) -> str:
    """A tool call on one line, as in `lookup(order=1042)`."""
    if not isinstance(arguments, dict):
        return f"{name}({json.dumps(arguments, ensure_ascii=False, default=str)})"
    shown = (f"{key}={json.dumps(value, ensure_ascii=False, default=str)}" for key, value in arguments.items())
    return f"{name}({', '.join(shown)})"
