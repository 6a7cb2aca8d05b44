"""Finds the tools in a model's request that the provider runs itself, and that can change the world."""

from __future__ import annotations

from typing import Any

from forkpoint.recording.requests import CallRequest

_SERVER_LISTS = ("mcp_servers", "mcpServers")
_DEEPEST = 4  # as in `model_kwargs.extra_body.tools[0]`


def can_act(request: CallRequest) -> bool:
    """Whether it offers a remote MCP server."""
    return request.kind.policy.is_prompt and any(
        _has_server(part, _DEEPEST) for name, part in request.content.items() if name != "messages"
    )


def _has_server(part: Any, depth: int) -> bool:
    if isinstance(part, (list, tuple)):
        return any(_has_server(it, depth) for it in part)
    if not isinstance(part, dict) or not depth:
        return False
    if part.get("type") in ("mcp", "mcp_server") or any(part.get(name) for name in _SERVER_LISTS):
        return True
    return "name" not in part and any(_has_server(it, depth - 1) for it in part.values())  # a function has a name
