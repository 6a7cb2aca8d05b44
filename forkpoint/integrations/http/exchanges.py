"""One request and its response, whichever client sends it. Each client's hook reports to an `Exchange`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from forkpoint.integrations import library_traffic
from forkpoint.integrations.http import aws_signing, bodies, readings, responses
from forkpoint.integrations.http.drafts import RequestDraft
from forkpoint.integrations.http.kept_requests import KeptRequest
from forkpoint.integrations.http.outgoing import Outgoing
from forkpoint.integrations.http.responses import Response
from forkpoint.recording.calls import Call
from forkpoint.recording.context import here, left_alone
from forkpoint.recording.open_calls import OpenCall
from forkpoint.recording.outside_effects import OutsideEffect
from forkpoint.recording.session import Session
from forkpoint.replay.loading_guard import LOADING
from forkpoint.store.calls import LARGEST_BODY, WIRE

CUT = "Forkpoint's recording of this response ends here. To read all of it, fork with this request live."
LONGEST_DELAY, PATIENCE = 1, 5  # seconds
_CANCELLED = "Its caller cancelled it before the response came. The server may have got it."
_NO_CREDENTIAL = (
    "This request to {} needs a cookie or a header from a recorded response, whose value the recording does not have."
    " It was not sent. Make the request that set it live too."
)


class Exchange:
    """Hears a response as it passes through. This one is no call: it only gives the response to `heard`."""

    answer: Response | None = None  # if the request is not to be sent
    edited: Outgoing | None = None  # to send in place of the client's own request
    delay = 0.0  # before a recorded answer, so that requests which ran side by side end in the same order
    was_cancelled = False  # when it was recorded. The caller is given the time to cancel it again

    def __init__(self, heard: Callable[[Response], None] | None = None, gets_token: bool = False) -> None:
        self._heard, self._gets_token = heard, gets_token
        self.response: Response | None = None
        self._decode: Callable[[bytes], bytes] | None = None
        self._size, self._is_whole = 0, True

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Around the client's own work, up to the response's head."""
        try:
            with left_alone(self._gets_token):
                yield
        except BaseException as error:
            self.fail(error)
            raise

    def head(self, status: int, reason: str, headers: responses.Headers, version: str = "HTTP/1.1") -> None:
        self.response = Response(status, reason, headers, [], version, is_cut=True)

    def data(self, chunk: bytes) -> None:
        """A piece of the body as it was sent, apart from the framing of chunks."""
        if self.response is None or not self._is_whole:
            return
        try:
            self._decode = self._decode or bodies.decoder(
                responses.header(self.response.headers, "content-encoding").lower()
            )
            chunk = self._decode(chunk)
        except Exception:  # the client meets the same bytes, and says what is wrong with them
            self._is_whole = False
            return
        self._size += len(chunk)
        if self._size > LARGEST_BODY:
            self._is_whole = False
            del self.response.chunks[1:]
        elif chunk:
            self.response.chunks.append(chunk)
            self._note(chunk)

    def end(self, is_complete: bool) -> None:
        """The body has ended, or will not be read any further."""
        if self.response and is_complete and self._is_whole:
            self.response.is_cut = False
        self._end()

    def fail(self, error: BaseException) -> None:
        self._heard = None

    def _note(self, chunk: bytes) -> None:
        pass

    def _end(self) -> None:
        heard, self._heard = self._heard, None
        if heard and self.response:
            heard(self.response)


class RecordedExchange(Exchange):
    def __init__(self, session: Session, reading: readings.PlainReading, making: AbstractContextManager[Call]) -> None:
        super().__init__()
        self._reading, self._open, self._error = reading, OpenCall(making, self._finish), ""
        call, outgoing = self._open.call, reading.outgoing
        self._started, self._activity, self._moves = time.monotonic(), session.activity, session.activity.moves
        self._overlaps = len(session.activity.live) > 1 + len(here().live_calls)
        if call.answered:
            self._open.end()
            wire = (call.result.get(WIRE) if isinstance(call.result, dict) else None) or {}
            self.was_cancelled = "cancelled_after" in wire
            if self.was_cancelled:
                self.delay = wire["cancelled_after"] + PATIENCE
            else:
                self.delay = min(wire.get("seconds", 0) / 4, LONGEST_DELAY)
                self.answer = responses.as_sent(reading.response(call.result), outgoing.method)
            return
        if call.edited is not None:
            self.edited = aws_signing.signed_again(outgoing.with_content(outgoing.credentials.restored(call.edited)))
        if isinstance(call.draft, RequestDraft):
            self.edited = aws_signing.signed_again(call.draft.outgoing())
        if type(reading) is readings.PlainReading and any(responses.STAND_IN in it for _, it in outgoing.headers):
            session.warn(str(error := PermissionError(_NO_CREDENTIAL.format(outgoing.host))))
            self._open.end(error)
            raise error

    def head(self, status: int, reason: str, headers: responses.Headers, version: str = "HTTP/1.1") -> None:
        super().head(status, reason, headers, version)
        self._open.hand_over()

    def fail(self, error: BaseException) -> None:
        """Once a status has come, the request has taken effect, whatever becomes of the body."""
        if self.response is None:
            self._open.end(None if isinstance(error, asyncio.CancelledError) else error)
            return
        if isinstance(error, Exception):
            self._error, self._is_whole = f"The body broke off. {type(error).__name__}: {error}", False
        self._end()

    def _note(self, chunk: bytes) -> None:
        if self.response and self.response.status < 300:
            with self._open.call.guard():
                self._open.call.stream(self._reading.hear(chunk))

    def _end(self) -> None:
        self._open.end()

    def _finish(self, call: Call) -> None:
        seconds = round(time.monotonic() - self._started, 3)
        call.is_whole = self._is_whole and self.response is not None
        if self.response is None:
            call.finish({WIRE: {"cancelled_after": seconds}}, error=_CANCELLED)
            return
        self._reading.finish(call, self.response)
        call.error = call.error or self._error
        if self._overlaps or self._activity.moves != self._moves:
            call.result[WIRE]["seconds"] = seconds


def is_wanted() -> bool:
    """Whether the caller's request is to go through `begin`."""
    return bool(here().hears_tokens or library_traffic.step_of_request() or library_traffic.before_effect())


def begin(outgoing: Outgoing) -> Exchange:
    """It may wait for a person, and raises the error that a recorded request met."""
    if (unrecorded := _unrecorded(outgoing)) or not (step := library_traffic.step_of_request()):
        return unrecorded or Exchange()
    reading = readings.of(outgoing)
    exchange = RecordedExchange(step[0], reading, step[0].calls.making(step[1], reading.request()))
    if exchange.delay:
        time.sleep(exchange.delay)
    return _unless_cancelled(exchange)


async def begin_later(outgoing: Outgoing) -> Exchange:
    if (unrecorded := _unrecorded(outgoing)) or not (step := library_traffic.step_of_request()):
        return unrecorded or Exchange()
    reading = readings.of(outgoing)
    exchange = RecordedExchange(step[0], reading, await step[0].calls.making_later(step[1], reading.request()))
    if exchange.delay:
        await asyncio.sleep(exchange.delay)
    return _unless_cancelled(exchange)


def _unless_cancelled(exchange: Exchange) -> Exchange:
    if exchange.was_cancelled:
        raise TimeoutError("This request was cancelled when it was recorded, so the recording has no response.")
    return exchange


def _unrecorded(outgoing: Outgoing) -> Exchange | None:
    def count(response: Response) -> None:
        if hears_tokens and (tokens := readings.embedding_tokens(response)):
            hears_tokens(tokens)

    if hears_tokens := here().hears_tokens:
        return Exchange(count)
    if responses.header(outgoing.headers, "upgrade") and (before := library_traffic.before_effect()):
        before(OutsideEffect(f"the socket at {outgoing.host}", "It opened a websocket."))
        return Exchange()
    if not (outgoing.gets_token() or library_traffic.is_loading_agent()):
        if library_traffic.is_guarded_thread() and readings.of(outgoing).request().may_write:
            LOADING.before_in_thread(OutsideEffect(f"the service at {outgoing.host}", ""))
        return None
    kept = KeptRequest(outgoing)
    exchange = Exchange(kept.hear, outgoing.gets_token())
    exchange.answer = kept.answer()
    return exchange
