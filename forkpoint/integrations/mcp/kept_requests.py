"""What an MCP server says outside tool calls, such as which tools it has. A replay of a file starts no server."""

from __future__ import annotations

import math
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio

from forkpoint.integrations.mcp.connections import ServerConnection
from forkpoint.recording.kept_answers import KEPT

_DECIDING = ("cursor", "name", "uri", "arguments", "ref", "argument")  # of a request's parameters


class KeptRequest:
    def __init__(self, link: ServerConnection, method: str, params: Any) -> None:
        server = re.sub(r"^`python[\d.]*", "`python", link.name)
        self._about = f"{method} of the MCP server {server}"
        self._asked = [server, method, {name: str(it) for name in _DECIDING if (it := (params or {}).get(name))}]

    def is_missing(self) -> bool:
        return KEPT.is_offline and not KEPT.has(self._asked)

    def answer(self) -> Any:
        """None if the server is to be asked."""
        return KEPT.find(self._about, self._asked, prefers_live=True)

    def hear(self, result: Any) -> None:
        KEPT.keep(self._about, self._asked, result, len(str(result)))


@asynccontextmanager
async def no_server(gives_session_id: bool) -> AsyncIterator[tuple[Any, ...]]:
    """The streams of a transport that takes everything, and says nothing."""
    silent, read = anyio.create_memory_object_stream[Any](0)
    write, unread = anyio.create_memory_object_stream[Any](math.inf)
    with silent, read, write, unread:
        yield (read, write, lambda: None) if gives_session_id else (read, write)
