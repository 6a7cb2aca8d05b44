"""Splits a body into JSON events and joins them again: server-sent events, JSON values, and AWS's event stream."""

from __future__ import annotations

import json
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from forkpoint.integrations.http.model_apis.protocol import Body

_LINE_END = re.compile(rb"\r\n|\r|\n")
_OUTSIDE_TEXT = re.compile(rb'[{}"]')
_REST_OF_TEXT = re.compile(rb'[^"\\]*(?:\\.[^"\\]*)*', re.DOTALL)
_AWS_EVENT = re.compile(rb":event-type\x07\x00(.)", re.DOTALL)


class EventSplitter:
    """Gives each event of a body once it is complete. The first byte tells the framing, and junk is skipped."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._first = b""
        self._scanned = 0  # how much of the buffer is known to end no event
        self._depth, self._is_in_text = 0, False
        self._data: list[bytes] = []
        self._follows_return = False

    def feed(self, data: bytes) -> list[Any]:
        if not self._first:
            data = data.lstrip(b" \t\r\n\xef\xbb\xbf")  # with a byte order mark
            self._first = data[:1]
        if not data:
            return []
        if self._first in b"\x00\x01":  # the top byte of a length
            return list(self._aws_events(data))
        return [_parsed(it) for it in (self._objects(data) if self._first in b"{[" else self._sse_data(data))]

    def unfinished(self) -> Any:
        """The last server-sent event, if it lacks only the blank line after it."""
        last = [bytes(self._buffer[5:])] if self._buffer.startswith(b"data:") else []
        event = _parsed(b"\n".join(self._data + last))
        if isinstance(event, dict):
            self._data, self._buffer = [], bytearray()
        return event

    def _sse_data(self, data: bytes) -> Iterator[bytes]:
        *ended, rest = _LINE_END.split(data.removeprefix(b"\n") if self._follows_return else data)
        self._follows_return = data.endswith(b"\r")
        for end in ended:
            line, self._buffer = bytes(self._buffer + end), bytearray()
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif not line and self._data:
                yield b"\n".join(self._data)
                self._data = []
        self._buffer += rest

    def _objects(self, data: bytes) -> Iterator[bytes]:
        """The outermost objects, whether there is one, one on each line, or an array of them."""
        buffer, at = self._buffer, self._scanned
        buffer += data
        while True:
            if self._is_in_text and (text := _REST_OF_TEXT.match(buffer, at)):
                at = text.end()
                if buffer[at : at + 1] != b'"':
                    break
                at, self._is_in_text = at + 1, False
            if not (found := _OUTSIDE_TEXT.search(buffer, at)):
                at = len(buffer)
                break
            at, sign = found.end(), found[0]
            if sign == b'"':
                self._is_in_text = True
            elif sign == b"{":
                if not self._depth:
                    del buffer[: at - 1]
                    at = 1
                self._depth += 1
            elif self._depth:
                self._depth -= 1
                if not self._depth:
                    yield bytes(buffer[:at])
        self._scanned = at

    def _aws_events(self, data: bytes) -> Iterator[Any]:
        """Each as `{its type: its payload}`. A message that is no event reports an error."""
        self._buffer += data
        while len(self._buffer) >= 12:
            size, header_size, check = struct.unpack_from(">III", self._buffer)
            if check != zlib.crc32(self._buffer[:8]) or not 16 <= size <= len(self._buffer):
                return
            headers, payload = self._buffer[12 : 12 + header_size], self._buffer[12 + header_size : size - 4]
            del self._buffer[:size]
            if found := _AWS_EVENT.search(headers):
                kind = headers[found.end() : found.end() + found[1][0]].decode(errors="replace")
                yield {kind: _parsed(bytes(payload))}
            else:
                yield {"error": _parsed(bytes(payload)) or "The stream ended with an error."}


def _parsed(data: bytes) -> Any:
    try:
        return json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def as_json(value: Any) -> Body:
    return Body("application/json", [json.dumps(value).encode()])


def as_lines(events: Iterable[Any]) -> Body:
    return Body("application/x-ndjson", [f"{json.dumps(event)}\n".encode() for event in events])


def as_sse(events: Iterable[Any], *, is_named: bool = False, end: str = "") -> Body:
    texts = [(f"event: {it['type']}\n" if is_named else "") + f"data: {json.dumps(it)}\n\n" for it in events]
    return Body("text/event-stream", [text.encode() for text in (*texts, end) if text])


def as_aws_events(events: Iterable[tuple[str, Any]]) -> Body:
    return Body("application/vnd.amazon.eventstream", [_aws_message(*event) for event in events])


def _aws_message(kind: str, payload: Any) -> bytes:
    named = {b":event-type": kind.encode(), b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(it)) + it for name, it in named.items())
    data = json.dumps(payload).encode()
    sizes = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message = sizes + struct.pack(">I", zlib.crc32(sizes)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))
