"""Saves the values of untracked channels, which LangGraph keeps only in memory.

A fork, or a run that goes on in a new process, gets them back. After an interrupt or on a later turn they are gone,
as they are without Forkpoint.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable
from typing import Any

from langgraph.types import Send

from forkpoint import pointers
from forkpoint.values.codec import ValueCodec

PREFIX = "untracked:"  # of their names among a checkpoint's values


def among(values: dict[str, Any]) -> dict[str, Any]:
    """The untracked ones of a checkpoint's values, by channel."""
    return {name.removeprefix(PREFIX): value for name, value in values.items() if name.startswith(PREFIX)}


class UntrackedEncoder:
    """Encodes untracked channels.

    Keeps a value whole or not at all: a node can make a missing connection again, but cannot use a broken one.
    """

    def __init__(self, codec: ValueCodec, channels: Collection[str]) -> None:
        self._codec, self._channels = codec, channels
        self.lost: dict[str, str] = {}  # by path, the type of each value that cannot be saved

    def cells(self, values: dict[str, Any]) -> dict[str, str]:
        return {PREFIX + name: cell for name, value in values.items() if (cell := self._cell(name, value))}

    def writes(self, writes: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
        return [(name, self.send(value)) for name, value in writes if self._is_kept(name, value)]

    def send(self, send: Any) -> Any:
        if not (self._channels and isinstance(send, Send) and isinstance(send.arg, dict)):
            return send
        kept = {name: value for name, value in send.arg.items() if self._is_kept(name, value)}
        if len(kept) < len(send.arg):
            send = copy.copy(send)
            send.arg = kept
        return send

    def _is_kept(self, name: str, value: Any) -> bool:
        return name not in self._channels or self._cell(name, value) is not None

    def _cell(self, name: str, value: Any) -> str | None:
        encoder = self._codec.encoder()
        cell = encoder.field(name, value)
        if encoder.lost:
            self.lost[pointers.join([name])] = type(value).__name__
        return None if encoder.lost else cell
