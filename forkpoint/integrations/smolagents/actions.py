"""The action in a model's reply: code for a CodeAgent, tool calls for a ToolCallingAgent."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from smolagents import CodeAgent
from smolagents.local_python_executor import fix_final_answer_code
from smolagents.memory import ToolCall
from smolagents.models import ChatMessageToolCall, ChatMessageToolCallFunction
from smolagents.utils import extract_code_from_text

from forkpoint.errors import EditError
from forkpoint.integrations.langgraph import model_text, step_summaries
from forkpoint.recording.requests import signature

_CALL_FORM = 'a tool call looks like {"name": "search", "arguments": {"query": "…"}}.'


def are_all_announced(agent: Any, calls: list[ToolCall], step: Any) -> bool:
    if not calls or isinstance(agent, CodeAgent):
        return bool(calls)
    return len(calls) >= len(step.model_output_message.tool_calls or ())


def action_of(agent: Any, calls: list[ToolCall]) -> Any:
    if not calls:
        return None
    if isinstance(agent, CodeAgent):
        return calls[0].arguments
    return [{"name": call.name, "arguments": call.arguments, "id": call.id} for call in calls]


def thought(reply: Any, action: Any) -> str:
    if isinstance(action, list):
        return " ".join(signature(call["name"], call["arguments"]) for call in action)
    text = str(reply.content or "") if reply else ""
    return model_text.of_reply(reply) or action or text


def outcome(step: Any, answer: Any) -> str:
    if step.error:
        return str(step.error)
    if step.is_final_answer:
        return f"final_answer: {step_summaries.brief(answer)}"
    logs, _, last = (
        (step.observations or "").removeprefix("Execution logs:\n").partition("Last output from code snippet:\n")
    )
    return logs.strip() or ("" if last == "None" or last.startswith("<") else last) or step.code_action or ""


@contextmanager
def replying(agent: Any, reply: Any) -> Iterator[None]:
    """Has the agent take a recorded reply in place of calling its model."""
    model, streams = agent.model, agent.stream_outputs

    class Recorded:
        def generate(self, *args: Any, **kwargs: Any) -> Any:
            return reply

        def __getattr__(self, name: str) -> Any:
            return getattr(model, name)

    agent.model, agent.stream_outputs = Recorded(), False
    try:
        yield
    finally:
        agent.model, agent.stream_outputs = model, streams


def rewritten(reply: Any, syntax: Any, old: Any, new: Any) -> tuple[Any, Any]:
    """The reply with another action, and that action as the agent will read it.

    The model's next prompt so shows what really ran.
    """
    reply = copy.copy(reply)
    if syntax == "calls":
        calls = _checked_calls(new)
        reply.tool_calls = [
            ChatMessageToolCall(ChatMessageToolCallFunction(call["arguments"], call["name"]), call["id"], "function")
            for call in calls
        ]
        return reply, calls
    if not isinstance(new, str) or not new.strip():
        raise EditError("/action", "the action of a CodeAgent is Python code, as a string that is not empty.")
    code = new.strip()
    if syntax == "json":
        reply.content = json.dumps({"thought": _json_thought(reply.content), "code": code})
    else:
        reply.content = _with_code(str(reply.content or ""), syntax, old, code)
    return reply, new if fix_final_answer_code(code) == code else fix_final_answer_code(code)


def _with_code(content: str, tags: list[str], old: str | None, code: str) -> str:
    opening, closing = tags
    block = f"{opening}\n{code}\n{closing}"
    if extract_code_from_text(block, (opening, closing)) != code:
        raise EditError("/action", f"the code holds {closing!r}, which ends a block of code for this agent.")
    before = "" if old and content.removesuffix(closing).strip() == old.strip() else content
    before = re.split(f"{re.escape(opening)}|```", before)[0].removesuffix(closing)
    return before + block if before.endswith("\n") or not before else f"{before}\n{block}"


def _json_thought(content: Any) -> Any:
    try:
        return json.loads(content)["thought"]
    except (KeyError, TypeError, ValueError):
        return ""


def _checked_calls(calls: Any) -> list[dict[str, Any]]:
    if not isinstance(calls, list) or not calls:
        raise EditError("/action", f"the action is a list of at least one tool call, and {_CALL_FORM}")
    checked: list[dict[str, Any]] = []
    for index, call in enumerate(calls):
        named = isinstance(call, dict) and isinstance(call.get("name"), str)
        if not named or call.keys() - {"name", "arguments", "id"}:
            raise EditError(f"/action/{index}", _CALL_FORM)
        key = str(call.get("id") or f"call_edited_{index}")
        if any(key == earlier["id"] for earlier in checked):
            raise EditError(f"/action/{index}/id", "two calls have this id, and the agent would run only one.")
        checked.append({"name": call["name"], "arguments": call.get("arguments", {}), "id": key})
    return checked
