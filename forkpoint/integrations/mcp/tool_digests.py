"""What stands for an MCP tool's code. The function that is called is the adapter's, and the same for every tool."""

from __future__ import annotations

import json
import secrets
import weakref
from types import SimpleNamespace
from typing import Any

from forkpoint.integrations import process_warnings, tool_code
from forkpoint.integrations.mcp.connections import ServerConnection
from forkpoint.recording.requests import UNKNOWN_CODE
from forkpoint.values.blobs import digest

_MARK = "_forkpoint_code"
_ADAPTERS = ("langchain.mcp.", "langchain_mcp_adapters.", "mcpadapt.")
_OFFERED = {"name", "description", "inputSchema", "outputSchema", "input_schema", "output_schema"}
_LISTED: dict[int, str] = {}  # by the id of the definition, which cannot be hashed
_BY_NAME: dict[str, dict[str, str]] = {}  # by the tool's name, and then the server's
_OF_PROCESSES: set[str] = set()  # the names of the tools that stdio servers have listed


def learn(link: ServerConnection, definitions: list[Any]) -> None:
    """Notes the tools that a server has listed."""
    for definition in definitions:
        code = _LISTED[id(definition)] = _digest(link.identity, link.code, _offered(definition))
        _BY_NAME.setdefault(definition.name, {})[link.name] = code
        _OF_PROCESSES.update([definition.name] if link.is_process else [])
        weakref.finalize(definition, _LISTED.pop, id(definition), None)


def mark(holder: Any, definition: Any, function: Any = None) -> None:
    """Gives a tool that an adapter has made the digest of its definition, and of its `function` if that is at hand."""
    if function:
        code = _digest(_offered(definition), _code_of(func=function))
    elif not (code := _LISTED.get(id(definition), "")) and (listed := _listings(definition.name)):
        code = _digest(_offered(definition), listed)
    if not code:
        process_warnings.add(
            f"Forkpoint cannot tell whether the MCP tool {definition.name} has changed, so forks ask before reusing it."
        )
    setattr(holder, _MARK, code or _unknown())


def digest_of(tool: Any) -> str:
    """Empty for a tool that has nothing to do with MCP. If the definition is not known, it equals no recorded one."""
    if code := getattr(tool, _MARK, "") or getattr(getattr(tool, "coroutine", None), _MARK, ""):
        return str(code)
    bodies = {name: getattr(tool, name, None) for name in tool_code.BODIES}
    is_adapted = any(str(getattr(body, "__module__", "")).startswith(_ADAPTERS) for body in bodies.values())
    if listed := _BY_NAME.get(getattr(tool, "name", "")):  # a wrapper of the agent's own, or of another adapter
        return _digest(sorted(listed.values()), "" if is_adapted else _code_of(**bodies))
    return _unknown() if is_adapted else ""


def is_served_by_a_process(tool: Any) -> bool:
    name = f"_{getattr(tool, 'name', '')}"
    return any(name.endswith(f"_{it}") for it in _OF_PROCESSES) and bool(digest_of(tool))


def _unknown() -> str:
    return UNKNOWN_CODE + secrets.token_hex(8)


def _listings(name: str) -> list[str]:
    """A client of several servers puts each one's name before its tools' names."""
    found = [servers for listed, servers in _BY_NAME.items() if f"_{name}".endswith(f"_{listed}")]
    return sorted(code for servers in found for code in servers.values())


def _code_of(**bodies: Any) -> str:
    return tool_code.digest_of(tool_code.bodies(SimpleNamespace(**bodies)))


def _offered(definition: Any) -> Any:
    return definition.model_dump(mode="json", include=_OFFERED)


def _digest(*parts: Any) -> str:
    return digest(json.dumps(parts, sort_keys=True).encode())
