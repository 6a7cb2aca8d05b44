"""Checks what a user asks of a fork's calls: which are reused, stubbed or made."""

from __future__ import annotations

from typing import Any

from forkpoint.errors import InvalidError, nearest
from forkpoint.text import printable

MODEL_MODES = ("live", "reuse", "strict")
MODES = ("live", "reuse", "guarded", "strict")
_BY_TOOL = 'by_tool is an object, as in {"search": "live", "refund": "ask", "send": {"stub": "sent"}}.'


def checked(
    models: Any = "live", tools: Any = "guarded", by_tool: Any = None, allow_network: bool = False
) -> dict[str, Any]:
    by_tool = {} if by_tool is None else by_tool
    for name, mode, modes in (("models", models, MODEL_MODES), ("tools", tools, MODES)):
        if mode not in modes:
            raise InvalidError(f"{name} cannot be {mode!r}. {nearest(str(mode), modes)}")
    if not isinstance(by_tool, dict):
        raise InvalidError(_BY_TOOL)
    for name, mode in by_tool.items():
        if printable(name) != name or not (
            mode in (*MODES, "ask") or (isinstance(mode, dict) and list(mode) == ["stub"])
        ):
            raise InvalidError(
                f"The choice for {name!r} is not live, reuse, guarded, strict, ask or a stub. {_BY_TOOL}"
            )
    return {"models": models, "tools": tools, "by_tool": by_tool, "allow_network": allow_network}
