"""Hooks the transports of httpx and httpx2."""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Iterator
from typing import Any

from forkpoint.integrations.http import exchanges, request_bodies, responses
from forkpoint.integrations.http.exchanges import Exchange
from forkpoint.integrations.http.outgoing import Outgoing
from forkpoint.integrations.patches import Patches


def patch(patches: Patches) -> None:
    for name in ("httpx", "httpx2"):
        patches.after_import(name, functools.partial(_patch, patches))


def _patch(patches: Patches, httpx: Any) -> None:
    if patches.has(httpx.HTTPTransport, "handle_request"):  # the two names can be one module
        return

    def stream_of(pieces: Any, source: Any = None, exchange: Exchange | None = None) -> Any:
        return kind(pieces, source, exchange)

    kind = type("Stream", (_Stream, httpx.SyncByteStream, httpx.AsyncByteStream), {})

    def recorded(original: Any) -> Any:
        def handle_request(transport: Any, request: Any) -> Any:
            if not exchanges.is_wanted():
                return original(transport, request)
            body, pieces = request_bodies.read_pieces(request.stream)
            exchange = exchanges.begin(_outgoing(request, body))
            if exchange.answer:
                return answered(exchange.answer, request)
            with exchange.sending():
                return heard(exchange, original(transport, to_send(request, stream_of(pieces), exchange)))

        return handle_request

    def recorded_later(original: Any) -> Any:
        async def handle_async_request(transport: Any, request: Any) -> Any:
            if not exchanges.is_wanted():
                return await original(transport, request)
            body, pieces = await request_bodies.read_pieces_later(request.stream)
            exchange = await exchanges.begin_later(_outgoing(request, body))
            if exchange.answer:
                return answered(exchange.answer, request)
            with exchange.sending():
                return heard(exchange, await original(transport, to_send(request, stream_of(pieces), exchange)))

        return handle_async_request

    def to_send(request: Any, stream: Any, exchange: Exchange) -> Any:
        """The client's own request is left as it was, for a redirect or another try."""
        url, headers = request.url, request.headers.copy()
        if edited := exchange.edited:
            url, headers, stream = edited.url, _raw(edited.headers), stream_of([edited.body])
        return httpx.Request(request.method, url, headers=headers, stream=stream, extensions=request.extensions)

    def heard(exchange: Exchange, response: Any) -> Any:
        exchange.head(response.status_code, response.reason_phrase, _pairs(response.headers), response.http_version)
        response.stream = stream_of(response.stream, response.stream, exchange)
        return response

    def answered(answer: responses.Response, request: Any) -> Any:
        def pieces() -> Iterator[bytes]:
            yield from answer.chunks
            if answer.is_cut:
                raise httpx.ReadError(exchanges.CUT, request=request)

        extensions = {"reason_phrase": answer.reason.encode("latin-1"), "http_version": answer.version.encode()}
        return httpx.Response(
            answer.status, headers=_raw(answer.headers), stream=stream_of(pieces()), extensions=extensions
        )

    patches.wrap(httpx.HTTPTransport, "handle_request", recorded)
    patches.wrap(httpx.AsyncHTTPTransport, "handle_async_request", recorded_later)


class _Stream:
    """A body for sync and async clients alike. It shows each piece to the exchange, and closes its source."""

    def __init__(self, pieces: Any, source: Any, exchange: Exchange | None) -> None:
        self._pieces, self._source, self._exchange = pieces, source, exchange or Exchange()

    def __iter__(self) -> Iterator[bytes]:
        try:
            for piece in self._pieces:
                self._exchange.data(piece)
                yield piece
        except Exception as error:
            self._exchange.fail(error)
            raise
        self._exchange.end(True)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if not hasattr(self._pieces, "__aiter__"):
            for piece in self:
                yield piece
            return
        try:
            async for piece in self._pieces:
                self._exchange.data(piece)
                yield piece
        except Exception as error:
            self._exchange.fail(error)
            raise
        self._exchange.end(True)

    def close(self) -> None:
        self._exchange.end(False)
        if self._source:
            self._source.close()

    async def aclose(self) -> None:
        self._exchange.end(False)
        if self._source:
            await self._source.aclose()


def _outgoing(request: Any, body: bytes | None) -> Outgoing:
    return Outgoing(request.method, str(request.url), _pairs(request.headers), body)


def _raw(headers: responses.Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1", "replace")) for name, value in headers]


def _pairs(headers: Any) -> responses.Headers:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers.raw]
