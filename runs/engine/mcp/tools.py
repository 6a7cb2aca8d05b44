"""What stands for an MCP tool's code. The function that is called is the adapter's, and the same for every tool."""

from __future__ import annotations

import json
import weakref
from typing import Any

from ..values.blobs import digest
from .links import Link

_MARK = "_forkpoint_code"
_LISTED: dict[int, str] = {}  # by the id of the definition, which cannot be hashed


def learn(link: Link, method: str, result: Any) -> None:
    if method == "initialize":
        link.identity = f"{result.serverInfo.name} {result.serverInfo.version}"
    for definition in result.tools if method == "tools/list" else ():
        offered = definition.model_dump(mode="json", include={"name", "description", "inputSchema", "outputSchema"})
        _LISTED[id(definition)] = digest(json.dumps([link.identity, link.code, offered], sort_keys=True).encode())
        weakref.finalize(definition, _LISTED.pop, id(definition), None)


def mark(holder: Any, definition: Any) -> None:
    setattr(holder, _MARK, _LISTED.get(id(definition), ""))


def digest_of(tool: Any) -> str:
    """Empty for any other tool."""
    return str(getattr(tool, _MARK, "") or getattr(getattr(tool, "coroutine", None), _MARK, ""))
