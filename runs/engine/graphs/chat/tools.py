"""A LangChain tool's calls."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.tools.base import FILTERED_ARGS
from langgraph.store.base import BaseStore

from ...approvals import payloads
from ...approvals.tools import schema_of
from ...recording.calls import Call
from ...recording.requests import Request
from ...recording.session import Session
from ...replay import code


def install() -> None:
    for name, wrapper in (("run", recorded_run), ("arun", recorded_arun)):
        original = getattr(BaseTool, name)
        setattr(BaseTool, name, functools.wraps(original)(wrapper(original)))


def recorded_run(original: Any) -> Any:
    def run(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        if not (here := Session.for_tool(tool.name)):
            return original(tool, tool_input, *args, **kwargs)
        session, task = here
        with session.calls.making(task, _tool_request(tool, tool_input, kwargs)) as call, call.entered():
            if call.answered:
                return call.result
            return _finish_tool(call, original(tool, _input_for(call, tool, tool_input), *args, **kwargs))

    return run


def recorded_arun(original: Any) -> Any:
    async def run(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        if not (here := Session.for_tool(tool.name)):
            return await original(tool, tool_input, *args, **kwargs)
        session, task = here
        with await session.calls.making_later(task, _tool_request(tool, tool_input, kwargs)) as call, call.entered():
            if call.answered:
                return call.result
            return _finish_tool(call, await original(tool, _input_for(call, tool, tool_input), *args, **kwargs))

    return run


def _tool_request(tool: Any, tool_input: Any, kwargs: Any) -> Request:
    """A call with an id is a model's, and its result is a message for that model."""
    arguments, call_id = _arguments(tool, tool_input), kwargs.get("tool_call_id")
    injected = (
        {key: it for key, it in tool_input.items() if key not in arguments} if isinstance(tool_input, dict) else {}
    )
    request = Request("tool", tool.name, arguments, arguments, tool, given=_given(tool, injected))
    if call_id is None:
        return request
    return replace(
        request,
        is_exact=True,
        given={"id": call_id, **request.given},
        as_result=lambda value: ToolMessage(payloads.as_text(value), tool_call_id=call_id, name=tool.name),
        as_refusal=lambda words: ToolMessage(words, tool_call_id=call_id, name=tool.name, status="error"),
    )


def _given(tool: Any, injected: dict[str, Any]) -> dict[str, Any]:
    """A runtime's state only if the tool's code names it."""
    given = {}
    for name, value in injected.items():
        if hasattr(value, "tool_call_id") and hasattr(value, "state"):
            given.update({"state": value.state} if "state" in code.names_in(tool) else {})
        elif name not in FILTERED_ARGS and not isinstance(value, BaseStore):
            given[f"{name} injected"] = value
    return given


def _arguments(tool: Any, tool_input: Any) -> dict[str, Any]:
    """Without those that LangGraph injects, such as the state."""
    if isinstance(tool_input, dict):
        return dict(tool._filter_injected_args(tool_input))
    return {next(iter((schema_of(tool) or {}).get("properties") or ()), "input"): tool_input}


def _input_for(call: Call, tool: Any, tool_input: Any) -> Any:
    if call.edited is None:
        return tool_input
    if not isinstance(tool_input, dict):
        return (
            call.edited["input"]
            if list(call.edited) == ["input"] and isinstance(call.edited["input"], str)
            else call.edited
        )
    shown = _arguments(tool, tool_input)
    return {**_arguments(tool, call.edited), **{key: item for key, item in tool_input.items() if key not in shown}}


def _finish_tool(call: Call, result: Any) -> Any:
    failed = isinstance(result, ToolMessage) and result.status == "error"
    call.finish(result, error=str(result.text) or "The tool reported an error." if failed else "")
    return result
