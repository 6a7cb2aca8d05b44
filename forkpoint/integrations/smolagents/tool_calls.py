"""A smolagents tool's calls."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from smolagents import MultiStepAgent

from forkpoint.integrations import agent_tools, tool_code
from forkpoint.integrations.files import lent_files
from forkpoint.integrations.langgraph.internals import tool_config
from forkpoint.integrations.smolagents.current_callee import CALLEE, inside
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.session import Session
from forkpoint.store.calls import CallKind

_SANITIZE = "sanitize_inputs_outputs"


def recorded_call(original: Any) -> Any:
    def call_tool(tool: Any, *args: Any, **kwargs: Any) -> Any:
        step = None if CALLEE.get() is tool else Session.for_tool(tool.name)
        is_plumbing = tool.name == "final_answer" or isinstance(tool, MultiStepAgent)
        if not step or (is_plumbing and tool.name not in step[0].run.policy.tools):
            return original(tool, *args, **kwargs)
        session, task = step
        options = {key: kwargs[key] for key in (_SANITIZE,) if key in kwargs}
        arguments = _by_name(tool, args, kwargs)
        described = agent_tools.describe(tool)
        request = CallRequest(
            CallKind.TOOL,
            tool.name,
            arguments,
            arguments,
            described,
            given=tool_code.closed_over(described.bodies),
            sources=tool_config.sources_of(None, {}),
            is_reusable=not is_plumbing,
        )
        if options and tool.name != "final_answer":
            # A ToolCallingAgent's own call. An exception would lose the results of the calls beside it.
            request = replace(request, is_exact=True, as_refusal=str)
        with session.calls.making(task, request) as call, call.entered(), inside(tool):
            if not call.answered:
                args, kwargs = (args, kwargs) if call.edited is None else ((), {**call.edited, **options})
                with tool_config.watching(call.live.reads), lent_files.lending([*args, *kwargs.values()]):
                    assert call.live.own_effects
                    call.live.own_effects.begin()
                    call.finish(original(tool, *args, **kwargs))
            return call.result

    return call_tool


def _by_name(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    named = {key: value for key, value in kwargs.items() if key != _SANITIZE}
    inputs = getattr(tool, "inputs", None) or ["task"]
    if len(args) == 1 and not named and isinstance(args[0], dict) and all(key in inputs for key in args[0]):
        return dict(args[0])
    names = [*inputs, *(f"argument {number}" for number in range(len(inputs) + 1, len(args) + 1))]
    return {**dict(zip(names, args, strict=False)), **named}
