"""Hooks urllib and urllib3, and so requests and botocore. Both read their responses with `http.client`."""

from __future__ import annotations

import functools
import http.client
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from forkpoint.integrations.http import exchanges, framing, request_bodies
from forkpoint.integrations.http.exchanges import Exchange
from forkpoint.integrations.http.outgoing import Outgoing
from forkpoint.integrations.patches import Patches
from forkpoint.recording.context import left_alone

_AWAITED: ContextVar[Exchange | None] = ContextVar("awaited", default=None)  # the one whose response comes next


def patch(patches: Patches) -> None:
    patches.wrap(http.client.HTTPResponse, "begin", _heard)
    patches.wrap(urllib.request.AbstractHTTPHandler, "do_open", _recorded_open)
    patches.after_import("urllib3.connectionpool", functools.partial(_patch_urllib3, patches))


def _patch_urllib3(patches: Patches, pools: Any) -> None:
    def unrecorded(original: Any) -> Any:
        def prepare_proxy(*args: Any) -> Any:
            with left_alone():
                return original(*args)

        return prepare_proxy

    patches.wrap(pools.HTTPConnectionPool, "_make_request", _recorded_request)
    patches.wrap(pools.HTTPSConnectionPool, "_prepare_proxy", unrecorded)


def _recorded_request(original: Any) -> Any:
    """Each try and each redirect comes through here."""

    def make_request(pool: Any, connection: Any, method: str, url: str, **options: Any) -> Any:
        if not exchanges.is_wanted():
            return original(pool, connection, method, url, **options)
        body, options["body"] = request_bodies.read(options.get("body"))
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        whole = (
            url
            if "://" in url.partition("?")[0][:10]
            else f"{pool.scheme}://{host}{f':{pool.port}' * bool(pool.port)}{url}"
        )
        headers = options.get("headers") or {}
        exchange = exchanges.begin(Outgoing(method.upper(), whole, _pairs(headers), body))
        if exchange.answer is None:
            if edited := exchange.edited:
                options |= {"body": edited.body, "headers": dict(edited.headers)}
                url = edited.url if url == whole else edited.target
            with _awaiting(exchange):
                return original(pool, connection, method, url, **options)
        connection.close()
        connection.sock, connection.is_verified = framing.serving(exchange.answer, method), True
        try:
            with left_alone():
                return original(pool, connection, method, url, **options)
        finally:
            if connection.sock:  # the response keeps it open, and no other request may use it
                connection.sock.close()
            connection.sock, connection.is_verified = None, False

    return make_request


def _recorded_open(original: Any) -> Any:
    def do_open(handler: Any, connection_class: Any, request: Any, **options: Any) -> Any:
        if not exchanges.is_wanted():
            return original(handler, connection_class, request, **options)
        method, (body, data) = request.get_method(), request_bodies.read(request.data)
        exchange = exchanges.begin(Outgoing(method, request.full_url, _pairs(dict(request.header_items())), body))
        request._data = data  # `data` would drop the length from the headers
        if edited := exchange.edited:
            request.data, request.selector = edited.body, edited.url if request.has_proxy() else edited.target
        if (answer := exchange.answer) is None:
            with _awaiting(exchange):
                return original(handler, connection_class, request, **options)

        def connected(*args: Any, **kwargs: Any) -> Any:
            connection = connection_class(*args, **kwargs)
            connection.connect = lambda: setattr(connection, "sock", framing.serving(answer, method))
            return connection

        with left_alone():
            return original(handler, connected, request, **options)

    return do_open


@contextmanager
def _awaiting(exchange: Exchange) -> Iterator[None]:
    token = _AWAITED.set(exchange)
    try:
        with exchange.sending():
            yield
    finally:
        _AWAITED.reset(token)


def _heard(original: Any) -> Any:
    def begin(response: Any) -> None:
        original(response)
        if (exchange := _AWAITED.get()) and exchange.response is None:
            version = "HTTP/1.0" if response.version == 10 else "HTTP/1.1"
            headers = [(name, " ".join(str(value).splitlines())) for name, value in response.headers.items()]
            exchange.head(response.status, response.reason, headers, version)
            response.fp = _HeardFile(response.fp, exchange, framing.BodyFraming(exchange, response._method))

    return begin


class _HeardFile:
    """The file that a response reads its body from."""

    def __init__(self, file: Any, exchange: Exchange, body: framing.BodyFraming) -> None:
        self._file, self._exchange, self._body = file, exchange, body

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int | None = -1) -> bytes:
        data = self._through(self._file.read, size)
        if data and (size is None or size < 0 or len(data) < size):
            self._body.end_of_stream()
        return data

    def read1(self, size: int = -1) -> bytes:
        return self._through(self._file.read1, size)

    def readline(self, size: int | None = -1) -> bytes:
        return self._through(self._file.readline, size)

    def readinto(self, buffer: Any) -> int:
        with memoryview(buffer).cast("B") as view:
            data = self.read(len(view))
            view[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._body.close()
        self._file.close()

    def _through(self, read: Any, size: int | None) -> bytes:
        try:
            data: bytes = read(size)
        except BaseException as error:
            self._exchange.fail(error)
            raise
        if data:
            self._body.feed(data)
        elif size != 0:
            self._body.end_of_stream()
        return data


def _pairs(headers: Any) -> list[tuple[str, str]]:
    return [(_text(name), _text(value)) for name, value in headers.items()]


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
