"""Reads a request's body before it is sent, and leaves all of it to be sent."""

from __future__ import annotations

import itertools
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Any

from forkpoint.integrations.http.bodies import as_bytes
from forkpoint.store.calls import LARGEST_BODY

_BLOCK = 1 << 16


def read(body: Any) -> tuple[bytes | None, Any]:
    """The bytes, or None if there are too many, and the body to send. It is whatever `http.client` takes."""
    if body is None or isinstance(body, (str, bytes, bytearray, memoryview)):
        data = as_bytes(body) if isinstance(body, str) else body or b""
        return bytes(data) if len(data) <= LARGEST_BODY else None, body
    if not hasattr(body, "read"):
        return read_pieces(body) if isinstance(body, Iterable) else (None, body)
    start = body.tell() if getattr(body, "seekable", bool)() else None
    found, rest = read_pieces(itertools.takewhile(bool, map(body.read, itertools.repeat(_BLOCK))))
    if start is None:
        return found, rest
    body.seek(start)
    return found, body


def read_pieces(pieces: Iterable[Any]) -> tuple[bytes | None, Iterable[bytes]]:
    taken, size, rest = list[bytes](), 0, map(_as_bytes, pieces)
    for piece in rest:
        taken.append(piece)
        if (size := size + len(piece)) > LARGEST_BODY:
            return None, itertools.chain(taken, rest)
    return b"".join(taken), taken


async def read_pieces_later(pieces: AsyncIterable[bytes]) -> tuple[bytes | None, AsyncIterator[bytes]]:
    taken, size, rest = list[bytes](), 0, aiter(pieces)

    async def again() -> AsyncIterator[bytes]:
        for piece in taken:
            yield piece
        if size > LARGEST_BODY:
            async for piece in rest:
                yield piece

    async for piece in rest:
        taken.append(piece)
        if (size := size + len(piece)) > LARGEST_BODY:
            return None, again()
    return b"".join(taken), again()


def _as_bytes(piece: Any) -> bytes:
    return as_bytes(piece) if isinstance(piece, str) else bytes(piece)
