"""A smolagents tool's calls."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from smolagents import MultiStepAgent, Tool

from forkpoint.integrations import agent_tools, direct_calls, tool_code
from forkpoint.integrations.files import lent_files
from forkpoint.integrations.langgraph.internals import tool_config
from forkpoint.integrations.patches import Patches
from forkpoint.integrations.smolagents.current_callee import CALLEE, inside
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.session import Session
from forkpoint.store.calls import CallKind
from forkpoint.values import tool_functions

_SANITIZE = "sanitize_inputs_outputs"
_ONLY_INSPECT = ("smolagents.tools", "smolagents.remote_executors")  # or call it within the tool's own call


def patch(patches: Patches) -> None:
    reader = tool_functions.attribute_reader(Tool.__getattribute__, frozenset({"forward"}), direct_route, _ONLY_INSPECT)
    patches.replace(Tool, "__getattribute__", reader)


def direct_route(tool: Any, name: str, function: Any) -> Any:
    """Pickles name this function."""
    if not isinstance(tool, Tool) or CALLEE.get() is tool or _is_left_out(tool, Session.current()):
        return function
    return direct_calls.routed(tool, function, lambda tool, function, named: (_request(tool, named), None))


def recorded_call(original: Any) -> Any:
    def call_tool(tool: Any, *args: Any, **kwargs: Any) -> Any:
        step = None if CALLEE.get() is tool else Session.for_tool(tool.name)
        if not step or _is_left_out(tool, step[0]):
            return original(tool, *args, **kwargs)
        session, task = step
        options = {key: kwargs[key] for key in (_SANITIZE,) if key in kwargs}
        request = _request(tool, _by_name(tool, args, kwargs))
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


def _is_plumbing(tool: Any) -> bool:
    return getattr(tool, "name", None) == "final_answer" or isinstance(tool, MultiStepAgent)


def _is_left_out(tool: Any, session: Session | None) -> bool:
    """The final answer and a managed agent are calls only where they are held."""
    return _is_plumbing(tool) and not (session and tool.name in session.run.policy.tools)


def _request(tool: Any, arguments: dict[str, Any]) -> CallRequest:
    described = agent_tools.describe(tool)
    return CallRequest(
        CallKind.TOOL,
        tool.name,
        arguments,
        arguments,
        described,
        given=tool_code.closed_over(described.bodies),
        sources=tool_config.sources_of(None, {}),
        is_reusable=not _is_plumbing(tool),
    )


def _by_name(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    named = {key: value for key, value in kwargs.items() if key != _SANITIZE}
    inputs = getattr(tool, "inputs", None) or ["task"]
    if len(args) == 1 and not named and isinstance(args[0], dict) and all(key in inputs for key in args[0]):
        return dict(args[0])
    names = [*inputs, *(f"argument {number}" for number in range(len(inputs) + 1, len(args) + 1))]
    return {**dict(zip(names, args, strict=False)), **named}
