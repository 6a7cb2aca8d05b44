"""A LangChain tool's calls."""

from __future__ import annotations

import asyncio
import functools
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, structured
from langchain_core.tools import base as tools
from langchain_core.tools.base import FILTERED_ARGS
from pydantic import BaseModel, TypeAdapter

from forkpoint.approvals import interrupt_payloads
from forkpoint.integrations import agent_tools, direct_calls, tool_code
from forkpoint.integrations.agent_tools import schema_of
from forkpoint.integrations.langchain import state_tools
from forkpoint.integrations.langgraph.internals import tool_config
from forkpoint.integrations.langgraph.internals.compatibility import text_of, without_injected
from forkpoint.integrations.patches import Patches
from forkpoint.recording import tool_reads
from forkpoint.recording.calls import Call
from forkpoint.recording.context import here
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.session import Session
from forkpoint.recording.watched_values import WatchedDict
from forkpoint.store.calls import CallKind
from forkpoint.store.plain_records import replace
from forkpoint.values import tool_functions

_FUNCTIONS = frozenset({"func", "coroutine", "_run", "_arun"})
_ONLY_INSPECT = ("langchain_core.tools.", "langgraph.")  # or call one within the tool's own call


def patch(patches: Patches) -> None:
    patches.wrap(BaseTool, "run", recorded_run)
    patches.wrap(BaseTool, "arun", recorded_arun)
    reader = tool_functions.attribute_reader(BaseTool.__getattribute__, _FUNCTIONS, direct_route, _ONLY_INSPECT)
    patches.replace(BaseTool, "__getattribute__", reader)
    patches.wrap(BaseTool, "_to_args_and_kwargs", _watching_injected)
    patches.wrap(structured, "_get_runnable_config_param", _heard_afterwards)
    patches.wrap(tools, "_format_output", _unheard)
    validate = vars(BaseModel)["model_validate"].__func__
    patches.replace(BaseModel, "model_validate", classmethod(functools.wraps(validate)(_reading_whole(validate))))
    patches.wrap(TypeAdapter, "validate_python", _reading_whole)


def _reading_whole(validate: Any) -> Any:
    """Pydantic reads a watched dict in compiled code, past the dict's own methods."""

    def validated(owner: Any, *args: Any, **kwargs: Any) -> Any:
        if args and type(args[0]) is WatchedDict:
            args[0].items()
        return validate(owner, *args, **kwargs)

    return validated


def recorded_run(original: Any) -> Any:
    def run(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        if not (step := Session.for_tool(tool.name)):
            return original(tool, tool_input, *args, **kwargs)
        session, task = step
        with session.calls.making(task, _tool_request(tool, tool_input, kwargs)) as call, call.entered():
            if call.answered:
                return call.result
            with tool_config.watching(call.live.reads, kwargs.pop("config", None)) as config:
                given = _input_for(call, tool, tool_input)
                return _finish_tool(call, original(tool, given, *args, config=config, **kwargs))

    return run


def recorded_arun(original: Any) -> Any:
    async def run(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        if not (step := Session.for_tool(tool.name)):
            return await original(tool, tool_input, *args, **kwargs)
        session, task = step
        with await session.calls.making_later(task, _tool_request(tool, tool_input, kwargs)) as call, call.entered():
            if call.answered:
                return call.result
            with tool_config.watching(call.live.reads, kwargs.pop("config", None)) as config:
                given = _input_for(call, tool, tool_input)
                return _finish_tool(call, await original(tool, given, *args, config=config, **kwargs))

    return run


def direct_route(tool: Any, name: str, function: Any) -> Any:
    """Pickles name this function."""
    return direct_calls.routed(tool, function, _direct_request, is_async=name in ("coroutine", "_arun"))


def _direct_request(tool: Any, function: Any, named: dict[str, Any]) -> tuple[CallRequest, str | None]:
    config = tools._get_runnable_config_param(function)
    given = {name: it for name, it in named.items() if name != config}
    request = _tool_request(tool, given, {"config": named.get(config or "")})
    if tool.response_format != "content":  # the function returns a pair, and the tool only its first half
        request = replace(request, identity=[request.identity, tool.response_format])
    return request, config


def _watching_injected(original: Any) -> Any:
    """Checking the input against the schema goes through the whole state, which is not the tool's reading."""

    def parsed(tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
        with tool_reads.paused():
            positional, named = original(tool, *args, **kwargs)
        call = here().live_calls[-1] if here().live_calls else None
        if call and call.reads and call.own_effects:
            named = {name: tool_config.watched_argument(call.reads, name, value) for name, value in named.items()}
            if call.own_effects.is_guarding or not _calls_its_function_here(tool):
                call.own_effects.begin()
        return positional, named

    return parsed


def _calls_its_function_here(tool: Any) -> bool:
    """Whether it is a StructuredTool that stays in this thread."""
    if any(getattr(getattr(tool, it), "__func__", None) is not getattr(StructuredTool, it) for it in ("_run", "_arun")):
        return False
    return bool(tool.coroutine) or asyncio._get_running_loop() is None


def _heard_afterwards(original: Any) -> Any:
    """It is the last thing that a StructuredTool does before its function, and listening would slow all the rest."""

    def config_param(*args: Any, **kwargs: Any) -> Any:
        name = original(*args, **kwargs)
        if (calls := here().live_calls) and calls[-1].own_effects:
            calls[-1].own_effects.begin()
        return name

    return config_param


def _unheard(original: Any) -> Any:
    """What the library does with the tool's result need not be slowed down by listening to it."""

    def format_output(*args: Any, **kwargs: Any) -> Any:
        if (calls := here().live_calls) and calls[-1].own_effects:
            calls[-1].own_effects.end()
        return original(*args, **kwargs)

    return format_output


def _tool_request(tool: Any, tool_input: Any, kwargs: Any) -> CallRequest:
    """A call with an id is a model's, and its result is a message for that model."""
    arguments, call_id = _arguments(tool, tool_input), kwargs.get("tool_call_id")
    named = tool_input if isinstance(tool_input, dict) else {}
    injected = {key: it for key, it in named.items() if key not in (*arguments, *FILTERED_ARGS) and it is not call_id}
    described = agent_tools.describe(tool)
    request = CallRequest(
        CallKind.TOOL,
        tool.name,
        arguments,
        arguments,
        described,
        given=tool_code.closed_over(described.bodies),
        sources=tool_config.sources_of(kwargs.get("config"), injected),
        touches_only_state=state_tools.touches_only_state(tool, tool_input),
    )
    if call_id is None:
        return request
    return replace(
        request,
        is_exact=True,
        given={"id": call_id, **request.given},
        as_result=lambda value: ToolMessage(interrupt_payloads.as_text(value), tool_call_id=call_id, name=tool.name),
        as_refusal=lambda words: ToolMessage(words, tool_call_id=call_id, name=tool.name, status="error"),
    )


def _arguments(tool: Any, tool_input: Any) -> dict[str, Any]:
    """Without those that LangGraph injects, such as the state."""
    if isinstance(tool_input, dict):
        return without_injected(tool, tool_input)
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
    call.finish(result, error=text_of(result) or "The tool reported an error." if failed else "")
    return result
