"""What Forkpoint knows of a LangChain or smolagents tool, and the tools that exist in this process."""

from __future__ import annotations

import functools
import gc
import sys
from dataclasses import replace
from typing import Any

from langchain_core.tools import BaseTool

from forkpoint.approvals.decisions import ApprovalRequest
from forkpoint.integrations import retriever_settings, tool_code, tool_source
from forkpoint.integrations.effect_detector import EffectDetector
from forkpoint.integrations.files import other_processes
from forkpoint.integrations.mcp import tool_digests
from forkpoint.masking import SECRETS
from forkpoint.recording.requests import ToolInfo, code_of
from forkpoint.values.blobs import digest

_JSON_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def describe(tool: Any) -> ToolInfo:
    bodies = tool_code.bodies(tool)
    if compiled := tool_digests.digest_of(tool):
        source = ""
    else:
        compiled = tool_code.digest_of(bodies) + _settings_of(tool, bodies)
        source = tool_source.digest_of(tuple(bodies), tool_code.files_of_objects(tool, bodies))
    return ToolInfo(
        code_of(compiled, source),
        str(getattr(tool, "description", "") or ""),
        functools.partial(schema_of, tool),
        lambda guard: EffectDetector(tool_code.package_of(bodies), guard),
        bodies,
        _process_of(tool, bodies),
    )


def _process_of(tool: Any, bodies: tool_code.Bodies) -> str:
    if tool_digests.is_served_by_a_process(tool):
        return other_processes.MCP_SERVER
    return other_processes.COMMAND if any(it.__module__ == other_processes.SHELL for it in bodies) else ""


def _settings_of(tool: Any, bodies: tool_code.Bodies) -> str:
    """A change to a constant, a retriever or an imported helper that the tool uses counts as a change to its code."""
    retrievers = retriever_settings.among(tool_code.values_used(tool, bodies))
    settings = [list(map(retriever_settings.as_data, retrievers)), tool_code.constants_used(bodies)]
    settings += [helpers] if (helpers := tool_code.helpers_used(bodies)) else []
    return f"+{digest(ascii(SECRETS.mask_json(settings)).encode())}" if any(settings) else ""


def names() -> list[str]:
    """A managed agent is called like a tool, and is held like one."""
    found = _live()
    members = [name for it in found for name in getattr(it, "managed_agents", None) or ()]
    return sorted({*members, *(it.name for it in found if not hasattr(it, "managed_agents"))})


def functions_of(name: str) -> list[Any]:
    return [body for tool in _live() if getattr(tool, "name", None) == name for body in tool_code.bodies(tool)]


def schema_of(tool: Any) -> dict[str, Any] | None:
    """The JSON schema of its arguments, if they have one."""
    try:
        if isinstance(tool, BaseTool):
            schema: Any = tool.tool_call_schema
            return schema if isinstance(schema, dict) else dict(schema.model_json_schema())
        properties = {name: _property(described) for name, described in tool.inputs.items()}
        required = [name for name, described in tool.inputs.items() if not described.get("nullable")]
        return {"type": "object", "properties": properties, "required": required}
    except Exception:  # an argument can be of any class
        return None


def with_schemas(asks: list[ApprovalRequest]) -> list[ApprovalRequest]:
    """An interrupt may only name its tool. An edit is then checked against the tool of that name."""
    wanted = {ask.tool for ask in asks if ask.tool and ask.schema is None}
    found = [tool for tool in _live() if isinstance(tool, BaseTool) and tool.name in wanted] if wanted else []

    def completed(ask: ApprovalRequest) -> ApprovalRequest:
        schemas = [schema_of(tool) for tool in found if tool.name == ask.tool and ask.schema is None]
        first = schemas[0] if schemas else None
        fits = first and all(it == first for it in schemas) and ask.value.keys() <= first.get("properties", {}).keys()
        return replace(ask, schema=first) if fits else ask

    return [completed(ask) for ask in asks]


def _property(described: dict[str, Any]) -> dict[str, Any]:
    """smolagents has types of its own, such as `any` and `image`."""
    kinds = described["type"] if isinstance(described["type"], list) else [described["type"]]
    plain: dict[str, Any] = {key: described[key] for key in ("description", "enum") if key in described}
    if not set(kinds) <= set(_JSON_TYPES):
        return plain
    kinds = [*kinds, "null"] if described.get("nullable") else kinds
    return {**plain, "type": kinds[0] if len(kinds) == 1 else list(dict.fromkeys(kinds))}


def instances_among(objects: list[Any], kinds: tuple[type, ...]) -> list[Any]:
    """It goes by their types alone, since `isinstance` would wake a lazy proxy."""
    wanted = {kind for kind in set(map(type, objects)) if any(base in kinds for base in kind.__mro__)}
    return [it for it in objects if type(it) in wanted]


def _live() -> list[Any]:
    smolagents = sys.modules.get("smolagents")
    kinds = (BaseTool, smolagents.Tool, smolagents.MultiStepAgent) if smolagents else (BaseTool,)
    found = instances_among(gc.get_objects(), kinds)
    return [it for it in found if hasattr(it, "managed_agents") or isinstance(getattr(it, "name", None), str)]
