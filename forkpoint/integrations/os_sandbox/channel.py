"""Messages between the agent's process and a sandbox: some JSON, and then the buffers that it refers to by position."""

from __future__ import annotations

import json
import struct
from collections.abc import Callable, Sequence
from typing import Any

Buffer = bytes | bytearray | memoryview
_HEAD = struct.Struct("<Q")


def framed(message: list[Any], buffers: Sequence[Buffer] = ()) -> list[Buffer]:
    """A message is a word, and then its arguments."""
    text = json.dumps([[memoryview(it).nbytes for it in buffers], message]).encode()
    return [_HEAD.pack(len(text)) + text, *buffers]


def read(take: Callable[[int], bytearray]) -> tuple[list[Any], list[bytearray]]:
    """`take` gives exactly that many bytes."""
    sizes, message = json.loads(take(*_HEAD.unpack(take(_HEAD.size))))
    return message, [take(size) for size in sizes]
