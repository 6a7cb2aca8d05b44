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
from . import effects, failures
from .activity import CALLS, Activity, Task
from .journal import Journal, Recorded
from .output import Output
from .recorder import Recorder

Tokens = tuple[int, int]

_OUTCOME = ("status", "result", "raised", "changed", "error")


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
        call = Call(self._output, self._begin(task, request, key, recorded), key)
        arguments = request.content if request.kind == "tool" else {}
        if recorded:
            yield self._answered(call, recorded, arguments)
            return
        started, before = time.monotonic(), effects.mutable_arguments(self._database, arguments)
        status, raised = "stopped", None
        try:
            with self._activity.calling(key):
                yield call
            status = "failed" if call.error else "finished"
            call.cell = self._database.encoder().exact(call.result)
        except GraphBubbleUp:
            raise
        except Exception as error:
            status, call.error, raised = "failed", failures.traceback_of(error), effects.raised(self._database, error)
            raise
        finally:
            changed = effects.changed_arguments(self._database, arguments, before)
            self._end(call, status=status, seconds=time.monotonic() - started, raised=raised, changed=changed)

    def _answered(self, call: Call, recorded: Recorded, arguments: dict[str, Any]) -> Call:
        if recorded.changed:
            effects.change_again(self._database, arguments, recorded.changed)
        if recorded.result is None:
            raise self._database.decode(str(recorded.raised))
        call.answered, call.result = True, self._database.decode(recorded.result)
        return call

    def _key(self, task: Task, request: Request) -> str:
        """Names the call within its task: what it asks, and how often that was asked before."""
        asked = json.dumps([request.kind, self._database.look(request.identity)], sort_keys=True)
        key = f"{storable(request.name)} {digest(asked.encode())}"
        with self._activity.lock:
            self._counts[task.namespace, key] += 1
            return f"{key} {self._counts[task.namespace, key]}"

    def _begin(self, task: Task, request: Request, key: str, recorded: Recorded | None) -> int:
        outcome = {name: getattr(recorded, name) for name in _OUTCOME} if recorded else {"status": "running"}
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
                source="recorded" if recorded else "live",
                **outcome,
            )
        return row

    def _end(self, call: Call, **outcome: Any) -> None:
        read, written = call.tokens or (None, None)
        with self._recorder.commit():
            partial = self._output.end_stream(call.row)
            self._database.update(
                "runs_call",
                call.row,
                result=call.cell,
                error=storable(call.error),
                partial="" if call.cell else storable(partial),
                input_tokens=read,
                output_tokens=written,
                **outcome,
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
