"""OpenAI's Responses API: the request that creates a response."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from typing import Any

from forkpoint.integrations.http.model_apis import framing
from forkpoint.integrations.http.model_apis.openai_chat import openai_tokens
from forkpoint.integrations.http.model_apis.prompts import (
    are_messages,
    are_objects,
    is_name,
    message,
    route,
    take_message,
    without,
)
from forkpoint.integrations.http.model_apis.protocol import Body, Prompt, Reply, ToolCall
from forkpoint.integrations.http.model_apis.replies import (
    Json,
    Reader,
    at,
    extend,
    fresh_id,
    parse_arguments,
    text,
    usage_of,
    write_arguments,
)

_PLAIN_FIELDS = {
    "model",
    "input",
    "stream",
    "store",
    "metadata",
    "user",
    "text",
    "include",
    "temperature",
    "top_p",
    "instructions",
    "tools",
    "reasoning",
    "service_tier",
    "truncation",
    "conversation",
    "background",
}
_OWN_FIELDS = {
    "max_output_tokens",
    "previous_response_id",
    "tool_choice",
    "parallel_tool_calls",
    "prompt_cache_key",
    "safety_identifier",
    "stream_options",
    "top_logprobs",
    "max_tool_calls",
}
_ITEM_TYPE = re.compile(r"reasoning|item_reference|compaction|mcp_\w+|\w+_call(_output)?")
_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
_ARGUMENT_EVENTS = {"function_call": "function_call_arguments", "custom_tool_call": "custom_tool_call_input"}
_TEXT_DELTAS = {  # the item's list of parts, and the part's type and field
    "response.output_text.delta": ("content", "output_text", "text"),
    "response.refusal.delta": ("content", "refusal", "refusal"),
    "response.reasoning_text.delta": ("content", "reasoning_text", "text"),
    "response.reasoning_summary_text.delta": ("summary", "summary_text", "text"),
}


class OpenAIResponses:
    name = "OpenAI Responses"

    def prompt(self, path: str, body: Any) -> Prompt | None:
        if not route("/responses", path, body) or not _asks_model(path, body):
            return None
        model = text(body.get("model"))
        options = without(body, "model") if model else dict(body)
        messages = take_message(options, "instructions", "system")
        if are_objects(body.get("input")):
            messages += map(_message, options.pop("input"))
        return Prompt(model, messages + take_message(options, "input", "user"), options, bool(body.get("stream")))

    def reader(self, prompt: Prompt) -> Reader:
        return _Reader(prompt.is_streamed)

    def body(self, prompt: Prompt, reply: Reply, original: bytes | None) -> Body:
        old = _Reader().response_of(original)
        items = old.get("output", [])
        output = [it for it in items if it.get("type") not in ("message", *_ARGUMENTS)]
        if reply.content or not reply.tool_calls:
            last: Json = next((it for it in reversed(items) if it.get("type") == "message"), {})
            part = {"type": "output_text", "text": reply.content, "annotations": []}
            is_same = [it.get("text") for it in last.get("content") or ()] == [reply.content]
            item = {"type": "message", "id": last.get("id") or fresh_id("msg_"), "role": "assistant"}
            output.append((last if is_same else {**item, "content": [part]}) | {"status": "completed"})
        known = {text(it.get("call_id")): it for it in items if text(it.get("type")) in _ARGUMENTS}
        for call in reply.tool_calls:
            item = {"type": "function_call", "id": fresh_id("fc_"), **known.pop(call.id, {}), "status": "completed"}
            item[_ARGUMENTS[item["type"]]] = write_arguments(call.args)
            output.append({**item, "call_id": call.id or fresh_id("call_"), "name": call.name})
        usage = usage_of(reply, "input_tokens", "output_tokens", "total_tokens")
        usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
        usage["output_tokens_details"] = {"reasoning_tokens": 0}
        response = {"id": fresh_id("resp_"), "object": "response", "created_at": int(time.time())}
        response |= {"model": prompt.model, "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], **old}
        response |= {"status": "completed", "error": None, "incomplete_details": None, "output": output}
        response["usage"] = old.get("usage") or usage
        if not prompt.is_streamed:
            return framing.as_json(response)
        events = (
            {"type": f"response.{kind}", "sequence_number": number, **it}
            for number, (kind, it) in enumerate(_events(response))
        )
        return framing.as_sse(events, is_named=True)


def _asks_model(path: str, body: Json) -> bool:
    """Whether the body has something that a form's `model` and `input` would not."""
    given = body.get("input")
    if body.get("background") and not body.get("stream"):  # its answer holds no reply, only an id to poll
        return False
    if text(at(body, "prompt", "id")).startswith("pmpt_"):
        return True
    if not is_name(body.get("model")):
        return False
    if are_objects(given):
        return any(are_messages([it]) or _ITEM_TYPE.fullmatch(text(it.get("type"))) for it in body["input"])
    is_usual_path = route(r"(^|/v1|/openai|/deployments/[^/]+)/responses", path, body)
    is_plain = bool(is_usual_path and isinstance(given, str)) and body.keys() <= _PLAIN_FIELDS
    return is_plain or bool(body.keys() & _OWN_FIELDS)


def _message(item: Json) -> Json:
    kind = text(item.get("type"))
    if "role" in item:
        return message(item)
    if kind == "function_call" and "tool_calls" not in item:
        call = {name: item[name] for name in ("name", "arguments") if name in item}
        return {**message(without(item, *call), role="assistant"), "tool_calls": [{"function": call}]}
    if kind in ("function_call_output", "custom_tool_call_output"):
        return message(item, "output", "tool")
    role = "tool" if kind.endswith(("_output", "_response")) else "assistant"
    return {"role": role, "content": [item], "sent_as": "item"}


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    for kind in ("created", "in_progress"):
        yield kind, {"response": {**response, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        kind, place = text(item.get("type")), {"output_index": index, "item_id": item.get("id")}
        empty: Json = {"content": []} if kind == "message" else {_ARGUMENTS[kind]: ""} if kind in _ARGUMENTS else {}
        yield (
            "output_item.added",
            {"output_index": index, "item": item | empty | ({"status": "in_progress"} if empty else {})},
        )
        if kind == "message":
            part, place = item["content"][0], {**place, "content_index": 0}
            yield "content_part.added", {**place, "part": {**part, "text": "", "annotations": []}}
            yield "output_text.delta", {**place, "delta": part["text"], "logprobs": []}
            yield "output_text.done", {**place, "text": part["text"], "logprobs": []}
            yield "content_part.done", {**place, "part": part}
        elif kind in _ARGUMENTS:
            field = _ARGUMENTS[kind]
            yield f"{_ARGUMENT_EVENTS[kind]}.delta", {**place, "delta": item[field]}
            yield f"{_ARGUMENT_EVENTS[kind]}.done", {**place, "name": item["name"], field: item[field]}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": response}


class _Reader(Reader):
    def add(self, event: Json) -> str:
        kind, response = event.get("type"), event.get("response", event)
        if at(response, "object") == "response" or isinstance(at(response, "output"), list):
            self.head = response
            self.parts = dict(enumerate(response.get("output") or ())) or self.parts
            return _texts(list(self.parts.values()), "message", "content") if response is event else ""
        if kind in ("response.output_item.added", "response.output_item.done"):
            self.parts[event["output_index"]] = dict(event["item"])
        elif kind in _TEXT_DELTAS:
            item, (name, part_type, field) = self.parts[event["output_index"]], _TEXT_DELTAS[kind]
            parts = item[name] = item.get(name) or []
            if event.get(f"{name}_index", 0) >= len(parts):
                parts.append({"type": part_type})
            added = extend(parts[-1], field, event["delta"])
            return added if item["type"] == "message" else ""
        elif kind in ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta"):
            item = self.parts[event["output_index"]]
            extend(item, _ARGUMENTS[item["type"]], event["delta"])
        return ""

    def assemble(self, head: Json, parts: list[Json]) -> Json:
        return {**head, "output": parts}

    def read(self, response: Json) -> Reply:
        items = response["output"]
        calls = [
            ToolCall(
                text(it.get("call_id")),
                text(it.get("name")),
                parse_arguments(it["arguments"]) if "arguments" in it else text(it.get("input")),
            )
            for it in items
            if text(it.get("type")) in _ARGUMENTS
        ]
        reasoning = _texts(items, "reasoning", "content") or _texts(items, "reasoning", "summary", "\n\n")
        return Reply(
            _texts(items, "message", "content"),
            calls,
            reasoning,
            openai_tokens(response.get("usage"), "input", "output"),
        )


def _texts(items: list[Json], kind: str, name: str, between: str = "") -> str:
    parts = (part for item in items if item.get("type") == kind for part in item.get(name) or ())
    return between.join(text(it.get("text")) or text(it.get("refusal")) for it in parts)
