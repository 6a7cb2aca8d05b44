"""The one wrapper around every call. It commits before the call and after it."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

from langgraph.errors import GraphBubbleUp

from forkpoint.masking import SECRETS
from forkpoint.recording import call_effects, context, profile_hook, tracebacks
from forkpoint.recording.activity import RunActivity
from forkpoint.recording.context import here
from forkpoint.recording.output import LONGEST_ERROR, OutputRecorder
from forkpoint.recording.random_draws import RandomDraws
from forkpoint.recording.requests import Arguments, CallRequest, Guard, PromptDraft, signature
from forkpoint.recording.source.code_places import CodePlaces
from forkpoint.recording.steps import LiveCall, Task
from forkpoint.recording.tool_reads import ToolReads, ToolSources
from forkpoint.store import variable_changes
from forkpoint.store.calls import CallEnd, CallKey, CallKind, CallOutcome, CallRecord, CallStart, Tokens
from forkpoint.store.plain_records import replace
from forkpoint.store.protocols import Writer
from forkpoint.store.source import TOOL
from forkpoint.text import one_line, shortened, storable
from forkpoint.values.codec import ValueCodec
from forkpoint.values.long_texts import json_digest

OwnWork = Callable[[], AbstractContextManager[None]]  # around Forkpoint's own work, where no hook's shield is


class VariablesOfCalls(Protocol):
    """Notes what each call does to the project's variables."""

    def add_readers(self, request: CallRequest) -> None: ...

    def open(self, live: LiveCall, request: CallRequest) -> None: ...

    def close(self, live: LiveCall, request: CallRequest) -> list[variable_changes.VariableChange]: ...


@dataclass(frozen=True)
class NewCall:
    """A call that has not begun."""

    task: Task
    request: CallRequest
    key: CallKey
    match: str  # a digest of what it asks, the same for an identical call in any run
    cell: str | None = None  # of the content, if that was needed for `match`
    edited: Arguments | None = None
    draft: PromptDraft | None = None  # what to send, if a fork has changed the prompt
    overridden: list[int] = field(default_factory=list)

    @property
    def content(self) -> Arguments:
        return self.request.content if self.edited is None else self.edited


class Call:
    """One call, as the code that makes it sees it.

    If `answered`, use `result` and do not make the call. Otherwise make it, then `finish`.

    If a person changed its arguments, they are in `edited`. If a fork changed its prompt, send `draft`.
    """

    def __init__(
        self, output: OutputRecorder, live: LiveCall, edited: Arguments | None, guard: OwnWork = nullcontext
    ) -> None:
        self._output, self.live, self.row, self.edited, self.guard = output, live, live.row, edited, guard
        self.draft: PromptDraft | None = None
        self.match = ""
        self.answered = False
        self.result: Any = None
        self.is_cached = False  # the agent's own cache answered it
        self.tokens: Tokens | None = None
        self.error = ""
        self.is_whole = True  # False if the result lacks a part that was too large, or had not come

    def stream(self, text: str) -> None:
        if text:
            self._output.stream(self.row, text)

    def finish(self, result: Any, tokens: Tokens | None = None, error: str = "") -> None:
        self.result, self.tokens, self.error = result, tokens, error

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Marks the graphs and agents that start in this block as inside the call."""
        outer = here()
        inner = outer._replace(
            calls=(*outer.calls, self.live.key), live_calls=(*outer.live_calls, self.live), is_left_alone=False
        )
        listeners = [it for it in profile_hook.LISTENERS.get() if isinstance(it, RandomDraws)]
        own = filter(None, [self.live.listener, self.live.own_effects])
        with context.entered(inner), profile_hook.listening(*listeners, *own):
            yield


class CallRecorder:
    """Records each call, and lets it be made."""

    def __init__(self, writer: Writer, activity: RunActivity, output: OutputRecorder) -> None:
        self._writer, self._codec, self._activity, self._output = writer, writer.codec, activity, output
        self.guard: OwnWork = nullcontext
        self.places = CodePlaces()
        self.write_again: Callable[[list[list[Any]]], None] = lambda writes: None  # to the Store
        self.read_again: Callable[[str], list[Any]] = lambda asked: []  # from the Store
        self.with_files: Callable[[CallRequest], CallRequest] = lambda request: request  # those that it may read
        self.variables: VariablesOfCalls | None = None
        # Each is told of a call that gets a recorded result, with the recorded call, once its own row is stored.
        self.when_reused: list[Callable[[LiveCall, CallRecord], None]] = []

    def making(self, task: Task, request: CallRequest) -> AbstractContextManager[Call]:
        return self._live(self._identified(task, request), self._activity.calling)

    async def making_later(self, task: Task, request: CallRequest) -> AbstractContextManager[Call]:
        """The same for async code."""
        return self.making(task, request)

    def _identified(self, task: Task, request: CallRequest) -> NewCall:
        """It never waits, so calls that start together are numbered in their order."""
        self._writer.policy.give_up_enclosing()
        SECRETS.learn_what_a_step_set()
        request.sources.readers["store"] = self.read_again
        if request.kind in (CallKind.TOOL, CallKind.COMMAND, CallKind.RETRIEVER):
            request = self.with_files(request)
        if self.variables and request.kind.policy.is_tool:
            self.variables.add_readers(request)
        cell = self._codec.encoder().exact(request.content) if request.identity is None else None
        match = match_of(self._codec, request, cell or request.identity)
        around = [str(it) for it in here().calls] if request.kind.policy.follows_caller else []
        key = self._activity.next_key(task, request.name, [match, request.given.get("id"), *around])
        return NewCall(task, request, key, match, cell)

    @contextmanager
    def _live(
        self,
        new: NewCall,
        calling: Callable[[LiveCall], AbstractContextManager[None]],
        may_connect: bool = True,
        guard: Guard | None = None,
    ) -> Iterator[Call]:
        request = new.request
        live = LiveCall(new.task, new.key, may_connect, request.kind in (CallKind.MODEL, CallKind.EMBEDDING))
        may_write, is_tool, code = request.may_write, request.kind.policy.is_tool, request.tool.code
        with calling(live), self._writer.policy.protecting(new.key) if may_write else nullcontext():
            asked_at, arguments = time.monotonic(), new.content if is_tool else {}
            call = self._begin(new, live, CallOutcome(code=code))
            before = call_effects.mutable_arguments(self._codec, arguments)
            if is_tool:
                live.reads, live.own_effects = ToolReads(self._codec, request.sources), request.tool.listen(guard)
            self._writer.confirm(asked_at)
            started, outcome, raised = time.monotonic(), CallOutcome(status="stopped", code=code), None
            if self.variables:
                self.variables.open(live, request)
            try:
                try:
                    yield call
                finally:
                    live.variables = self.variables.close(live, request) if self.variables else []
                encoder = self._codec.encoder()
                status, result = "failed" if call.error else "finished", encoder.result(call.result)
                is_whole = call.is_whole and not encoder.lost
                outcome = CallOutcome(status=status, code=code, result=result, is_whole=is_whole)
            except GraphBubbleUp:
                raise
            except Exception as error:
                outcome, call.error, raised = replace(outcome, status="failed"), tracebacks.traceback_of(error), error
                raise
            finally:
                if live.reads:
                    live.reads.close()
                streamed = self._output.end_stream(call.row)
                ended = CallEnd(outcome, time.monotonic() - started, "" if outcome.result else storable(streamed))
                complete = functools.partial(self._completed, call, ended, raised, arguments, before)
                first = complete(self._codec)  # before the store's lock is taken
                self._writer.end_call(
                    call.row, lambda codec: first if codec is self._codec else complete(codec), raised, may_write
                )
        note_words(new, call)

    def _begin(self, new: NewCall, live: LiveCall, outcome: CallOutcome) -> Call:
        task, request, encoder, around = new.task, new.request, self._codec.encoder(), here().live_calls
        content, policy = new.cell or encoder.exact(new.content), request.kind.policy
        gist = "" if new.edited else request.gist
        if not gist and not policy.is_prompt:
            gist = signature(request.name, self._codec.look(new.content))
        start = CallStart(
            checkpoint=task.scope.number,
            step=task.scope.step,
            task=task.place,
            node=storable(task.name),
            path=task.path,
            within=around[-1].row if around else None,
            kind=request.kind,
            provider=storable(request.provider),
            name=storable(request.name),
            gist=storable(one_line(gist, 120)),
            key=new.key,
            match=new.match,
            request=content,
            given=encoder.exact(request.given) if request.given else None,
            overridden=new.overridden,
        )
        self.places.note(TOOL, "", request.name, request.tool.bodies)
        with self._writer.commit(durable=request.may_write) as controls:  # to lose any other only makes it again
            live.row = self._writer.begin_call(start, controls.head or 0, outcome)
        call = Call(self._output, live, new.edited, self.guard)
        call.draft, call.match = new.draft, new.match
        return call

    def _completed(
        self,
        call: Call,
        ended: CallEnd,
        raised: Exception | None,
        arguments: Arguments,
        before: dict[str, str],
        codec: ValueCodec,
    ) -> CallEnd:
        """With all that the call did. A new codec needs the result again, since values go with their connection."""
        live, outcome = call.live, ended.outcome
        outcome = replace(
            outcome,
            source="cached" if call.is_cached else "live",
            result=outcome.result if codec is self._codec else outcome.result and codec.encoder().exact(call.result),
            raised=None if raised is None else call_effects.raised(codec, raised),
            error=storable(shortened(call.error, LONGEST_ERROR)),
            changed=call_effects.changed_arguments(codec, arguments, before),
            stored=codec.encoder().exact(live.stored) if live.stored else None,
        )
        if live.variables and codec is not self._codec:
            codec.blobs.take_waiting(self._codec.blobs)
        variables = variable_changes.among_writes(codec, live.variables)
        if live.reads and live.own_effects:
            (reads, writes), only_delegated = live.reads.cells(codec, variables), not live.own_effects.found
            outcome = replace(
                outcome, reads=reads, writes=writes, ran_graph=live.ran_graph, only_delegated=only_delegated
            )
        elif variables:
            outcome = replace(outcome, writes=ToolReads(codec, ToolSources()).cells(codec, variables)[1])
        return replace(ended, outcome=outcome, tokens=call.tokens)


def match_of(codec: ValueCodec, request: CallRequest, identity: Any) -> str:
    asked = [request.kind.value, request.name, "id" in request.given, codec.look(identity)]
    return json_digest(asked)


def note_words(new: NewCall, call: Call) -> None:
    """An approval shows what the model said last."""
    if new.request.kind.policy.is_prompt:
        new.task.said = functools.partial(new.request.words_in, call.result)
