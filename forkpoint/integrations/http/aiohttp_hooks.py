"""Hooks aiohttp's client, where each request gets its connection."""

from __future__ import annotations

import asyncio
import functools
from typing import Any

from forkpoint.integrations.http import exchanges, framing
from forkpoint.integrations.http.exchanges import Exchange
from forkpoint.integrations.http.outgoing import Outgoing
from forkpoint.integrations.patches import Patches
from forkpoint.store.calls import LARGEST_BODY

_READER = "_forkpoint_reader"  # the attribute of a connection's protocol, while its response is heard


def patch(patches: Patches) -> None:
    patches.after_import("aiohttp", functools.partial(_patch, patches))


def _patch(patches: Patches, aiohttp: Any) -> None:
    handler = aiohttp.client_proto.ResponseHandler
    patches.wrap(aiohttp.BaseConnector, "connect", functools.partial(_recorded_connect, aiohttp))
    patches.wrap(aiohttp.ClientResponse, "start", _noting_errors)
    patches.wrap(handler, "data_received", _hearing_data)
    patches.wrap(handler, "connection_lost", _hearing_end)


def _recorded_connect(aiohttp: Any, original: Any) -> Any:
    async def connect(connector: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if "Upgrade" in request.headers or not exchanges.is_wanted():
            connection = await original(connector, request, *args, **kwargs)
            setattr(connection.protocol, _READER, None)
            return connection
        headers = [(str(name), str(value)) for name, value in request.headers.items()]
        outgoing = Outgoing(request.method, str(request.url), headers, await _body(request.body))
        exchange = await exchanges.begin_later(outgoing)
        if exchange.answer:
            loop, server = asyncio.get_running_loop(), framing.serving(exchange.answer, request.method)
            protocol = (await loop.create_connection(connector._factory, sock=server))[1]
            protocol.force_close()
            connector._acquired.add(protocol)
            return aiohttp.connector.Connection(connector, request.connection_key, protocol, loop)
        if edited := exchange.edited:
            request.url = type(request.url)(edited.url, encoded=True)
            request.headers.update(edited.headers)
            request.headers.pop("Content-Length", None)
            request.update_body_from_data(edited.body)
        with exchange.sending():
            connection = await original(connector, request, *args, **kwargs)
        setattr(connection.protocol, _READER, _ResponseReader(exchange, request.method))
        return connection

    return connect


async def _body(payload: Any) -> bytes | None:
    """A stream of unknown length is not read."""
    data = getattr(payload, "_value", payload)
    if not isinstance(data, (bytes, bytearray)):
        if payload.size is None or payload.size > LARGEST_BODY or not hasattr(payload, "as_bytes"):
            return None
        data = await payload.as_bytes()
    return bytes(data) if len(data) <= LARGEST_BODY else None


class _ResponseReader:
    """Takes a response's bytes as they arrive."""

    def __init__(self, exchange: Exchange, method: str) -> None:
        self.exchange, self._method, self._head = exchange, method, b""
        self.body: framing.BodyFraming | None = None

    def feed(self, data: bytes) -> None:
        while self.body is None:
            head, end, rest = (self._head + data).partition(b"\r\n\r\n")
            self._head, data = (b"", rest) if end else (head, b"")
            first, _, lines = head.partition(b"\r\n")
            version, status, reason, *_ = [*first.decode("latin-1").split(" ", 2), "", ""]
            if not end or not status.isdecimal():
                return
            if int(status) >= 200:
                pairs = (line.decode("latin-1").partition(":") for line in lines.split(b"\r\n") if line)
                self.exchange.head(int(status), reason, [(name, value.strip()) for name, _, value in pairs], version)
                self.body = framing.BodyFraming(self.exchange, self._method)
        if data:
            self.body.feed(data)


def _hearing_data(original: Any) -> Any:
    def data_received(protocol: Any, data: bytes) -> None:
        if reader := getattr(protocol, _READER, None):
            reader.feed(data)
        original(protocol, data)

    return data_received


def _hearing_end(original: Any) -> Any:
    def connection_lost(protocol: Any, error: BaseException | None) -> None:
        if (reader := getattr(protocol, _READER, None)) and reader.body:
            is_ours = protocol.transport is None  # the client has closed it
            reader.body.close() if is_ours else reader.body.end_of_stream()
        original(protocol, error)

    return connection_lost


def _noting_errors(original: Any) -> Any:
    async def start(response: Any, connection: Any) -> Any:
        reader = getattr(connection.protocol, _READER, None)
        try:
            return await original(response, connection)
        except BaseException as error:
            if reader:
                reader.exchange.fail(error)
            raise

    return start
