"""HTTP/1.1 as bytes on a socket, for the clients that are hooked at that level.

A recorded response is served to such a client over a pair of sockets, so that it builds its own objects from it.
"""

from __future__ import annotations

import contextlib
import socket
import threading

from forkpoint.integrations.http.exchanges import Exchange
from forkpoint.integrations.http.responses import Response, header


class BodyFraming:
    """Takes the bytes after a response's head, and gives the exchange the body in the chunks that the server sent."""

    def __init__(self, exchange: Exchange, method: str) -> None:
        assert exchange.response
        self._exchange, headers = exchange, exchange.response.headers
        has_body = method != "HEAD" and exchange.response.status not in (204, 304)
        self._is_chunked = has_body and "chunked" in header(headers, "transfer-encoding").lower()
        length = header(headers, "content-length").strip() if has_body else "0"
        self._left = int(length) if length.isdecimal() and not self._is_chunked else None  # of the body or the chunk
        self._buffer = bytearray()
        if self._left == 0:
            exchange.end(True)

    def feed(self, data: bytes) -> None:
        if self._is_chunked:
            self._buffer += data
            while self._take_chunk():
                pass
            return
        self._exchange.data(data)
        if self._left is not None:
            self._left -= len(data)
            if self._left <= 0:
                self._exchange.end(True)

    def end_of_stream(self) -> None:
        if self._left is None and not self._is_chunked:
            self._exchange.end(True)
        else:
            self._exchange.fail(ConnectionError("The server closed the connection."))

    def close(self) -> None:
        if self._left and self._buffer:
            self._exchange.data(bytes(self._buffer[: self._left]))
            self._buffer.clear()
        self._exchange.end(False)

    def _take_chunk(self) -> bool:
        if self._left is not None:
            size = min(self._left, _LARGEST_CHUNK)
            if len(self._buffer) < size:
                return False
            self._exchange.data(bytes(self._buffer[:size]))
            del self._buffer[:size]
            self._left = self._left - size or None
            return True
        if (end := self._buffer.find(b"\n")) < 0:
            return False
        line = bytes(self._buffer[:end]).partition(b";")[0].strip()
        del self._buffer[: end + 1]
        if line:  # or it is the line break after a chunk
            try:
                self._left = max(int(line, 16), 0) or None
            except ValueError:  # a trailer, or what the client refuses too
                return False
            if self._left is None:
                self._exchange.end(True)
        return True


_LARGEST_CHUNK = 1 << 20  # a longer one is taken in parts


def serving(response: Response, method: str) -> socket.socket:
    """A connected socket that answers one request with this response."""
    ours, theirs = socket.socketpair()
    threading.Thread(target=_serve, args=(ours, _spelt(response, method)), name="response", daemon=True).start()
    return theirs


def _serve(connection: socket.socket, data: bytes) -> None:
    def send() -> None:
        with contextlib.suppress(OSError):
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)

    sender = threading.Thread(target=send, name="response", daemon=True)
    with connection, contextlib.suppress(OSError):
        connection.recv(1)
        sender.start()  # the client may read only once it has sent all of its request
        while connection.recv(1 << 16):
            pass
        sender.join()


def _spelt(response: Response, method: str) -> bytes:
    """A body that is cut must end in an error for the client, and so it needs a length or chunks."""
    headers, chunks = response.headers, response.chunks
    is_chunked = "chunked" in header(headers, "transfer-encoding").lower()
    if not is_chunked and not header(headers, "content-length") and response.is_cut:
        headers, is_chunked = [*headers, ("Transfer-Encoding", "chunked")], True
    if is_chunked and method != "HEAD" and response.status not in (204, 304):
        chunks = [b"%x\r\n%b\r\n" % (len(it), it) for it in [*chunks, *([] if response.is_cut else [b""])]]
    version = "HTTP/1.0" if response.version == "HTTP/1.0" else "HTTP/1.1"
    lines = [f"{version} {response.status} {response.reason}", *(f"{name}: {value}" for name, value in headers), "", ""]
    return "\r\n".join(lines).encode("latin-1", "replace") + b"".join(chunks)
