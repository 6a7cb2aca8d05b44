"""The tool calls that an imported thread shows as made. A fork asks before it makes one again."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from forkpoint.store.postgres.connection import Database
from forkpoint.values.blobs import digest

REPEATED = "The imported thread shows that this call was made, and has no recording of it. It would run again."


class PastToolCalls:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._asked: dict[tuple[Any, str], None] = {}
        self._answered: set[Any] = set()

    def notice(self, value: Any) -> None:
        for message in _messages(value):
            if isinstance(message, ToolMessage):
                self._answered.add(message.tool_call_id)
            else:
                for call in message.tool_calls:
                    self._asked[call["id"], _key(self._database, call["name"], call["args"])] = None

    def keys(self) -> list[str]:
        return sorted({key for call, key in self._asked if call in self._answered})


def was_made(database: Database, family: str, name: str, arguments: Any) -> bool:
    query = "select 1 from runs_run where id = %s and imported -> 'made' ? %s"
    return bool(database.rows(query, family, _key(database, name, arguments)))


def _key(database: Database, name: str, arguments: Any) -> str:
    return digest(json.dumps([name, database.look(arguments)], sort_keys=True).encode())


def _messages(value: Any) -> Iterator[AIMessage | ToolMessage]:
    if isinstance(value, (AIMessage, ToolMessage)):
        yield value
    elif isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _messages(part)
