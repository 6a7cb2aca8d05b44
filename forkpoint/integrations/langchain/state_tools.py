"""The libraries' own tools that touch only the graph's state. A fork runs them without asking."""

from __future__ import annotations

import contextlib
import inspect
import posixpath
from typing import Any

from langchain_core.tools import StructuredTool

_MODULES = (
    "langchain.agents.middleware.todo",
    "langchain.agents.middleware.tool_search",
    "langgraph_supervisor.handoff",
    "langgraph_swarm.handoff",
    "deepagents.middleware.subagents",  # the calls of the subagent are judged one by one
    "deepagents.sub_agent",
    "deepagents.tools",
)
_WITH_BACKEND = ("deepagents.middleware.filesystem", "deepagents.middleware.summarization")
_CLAUDE_FILES = "langchain_anthropic.middleware.anthropic_tools"


def touches_only_state(tool: Any, given: Any) -> bool:
    """`given` is the tool's input, with the injected arguments."""
    bodies = [it for it in (tool.func, tool.coroutine) if it] if type(tool) is StructuredTool else []
    return bool(bodies) and all(_is_known(it, given if isinstance(given, dict) else {}) for it in bodies)


def _is_known(body: Any, given: dict[str, Any]) -> bool:
    """By the module that the code is in: a wrapper can copy `__module__`."""
    module = getattr(body, "__globals__", {}).get("__name__")
    if module in _WITH_BACKEND:
        with contextlib.suppress(Exception):  # then where the files go is not known
            return _keeps_in_state(_backend_of(body, given), given)
    if module == _CLAUDE_FILES:
        return str(body.__qualname__).startswith("_StateClaudeFileToolMiddleware.")
    return module in _MODULES


def _backend_of(body: Any, given: dict[str, Any]) -> Any:
    """The tool closes over the backend or its middleware. Older releases take a function that makes the backend."""
    near = inspect.getclosurevars(body).nonlocals
    owner = near.get("self") or near.get("mw")
    backend = near["backend"] if owner is None else getattr(owner, "backend", None) or owner._backend
    return backend(given["runtime"]) if callable(backend) else backend


def _keeps_in_state(backend: Any, given: dict[str, Any]) -> bool:
    kind = f"{type(backend).__module__}.{type(backend).__name__}"
    if kind != "deepagents.backends.composite.CompositeBackend":
        return kind == "deepagents.backends.state.StateBackend"
    named = str(given.get("file_path") or given.get("path") or "").replace("\\", "/")
    path = posixpath.normpath(f"/{named.lstrip('/')}").rstrip("/") + "/"
    reached = [it for route, it in backend.routes.items() if path.startswith(route) or route.startswith(path)]
    return all(_keeps_in_state(it, {}) for it in (backend.default, *reached))
