"""Anthropic's Messages API, also as Vertex AI and Bedrock serve it."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from forkpoint.integrations.http.model_apis import framing
from forkpoint.integrations.http.model_apis.prompts import (
    are_messages,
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
    count,
    fresh_id,
    merge,
    parse_arguments,
    text,
    tokens,
    usage_of,
    write_arguments,
)


class AnthropicMessages:
    name = "Anthropic Messages"

    def prompt(self, path: str, body: Any) -> Prompt | None:
        if route("/v1/messages", path, body) and is_name(body.get("model")):
            return _prompt(body["model"], without(body, "model"), bool(body.get("stream")))
        found = route(r"/models/([^/]+):(?:rawPredict|streamRawPredict)", unquote(path), body)
        if found and found[1] != "count-tokens" and "anthropic_version" in body:
            return _prompt(found[1], body, bool(body.get("stream")))
        return None

    def reader(self, prompt: Prompt) -> Reader:
        return _Reader(prompt.is_streamed)

    def body(self, prompt: Prompt, reply: Reply, original: bytes | None) -> Body:
        old = _Reader().response_of(original)
        blocks = old.get("content", [])
        is_same = bool(reply.content) and _texts(blocks, "text") == reply.content  # then its citations still hold
        content = [it for it in blocks if it.get("type") != "tool_use" and (is_same or it.get("type") != "text")]
        if not is_same and (reply.content or not reply.tool_calls):
            content.append({"type": "text", "text": reply.content})
        known = {text(it.get("id")): it for it in blocks if it.get("type") == "tool_use"}
        for call in reply.tool_calls:
            block = {"type": "tool_use", "id": call.id or fresh_id("toolu_"), "name": call.name, "input": call.args}
            content.append(known.get(call.id, {}) | block)
        response = {"id": fresh_id("msg_"), "type": "message", "role": "assistant", "model": prompt.model}
        response |= without(old, "stop_details")
        end = {"stop_reason": "tool_use" if reply.tool_calls else "end_turn", "stop_sequence": None}
        usage = old.get("usage") or usage_of(reply, "input_tokens", "output_tokens")
        whole = {**response, **end, "content": content, "usage": usage}
        return self._stream(_events(whole, end)) if prompt.is_streamed else framing.as_json(whole)

    def _stream(self, events: Iterator[Json]) -> Body:
        return framing.as_sse(events, is_named=True)


class AnthropicOnBedrock(AnthropicMessages):
    name = "Anthropic Messages on Bedrock"

    def prompt(self, path: str, body: Any) -> Prompt | None:
        found = route(r"/model/(.+)/invoke(-with-response-stream)?", path, body)
        return _prompt(unquote(found[1]), body, bool(found[2])) if found and "anthropic_version" in body else None

    def _stream(self, events: Iterator[Json]) -> Body:
        encoded = (base64.b64encode(json.dumps(event).encode()).decode() for event in events)
        return framing.as_aws_events(("chunk", {"bytes": it}) for it in encoded)


def _prompt(model: str, body: Json, is_streamed: bool) -> Prompt | None:
    if type(body.get("max_tokens")) is not int or not are_messages(body.get("messages")):
        return None
    options = without(body, "messages")
    return Prompt(
        model, [*take_message(options, "system", "system"), *map(message, body["messages"])], options, is_streamed
    )


def _events(response: Json, end: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**response, "content": [], "stop_reason": None}}
    for index, block in enumerate(response["content"]):
        kind, deltas = text(block.get("type")), []
        if kind in ("text", "thinking"):
            fields = [name for name in (kind, "signature") if name in block]
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in fields]
            block = block | dict.fromkeys(fields, "")
        elif kind.endswith("tool_use"):
            deltas = [{"type": "input_json_delta", "partial_json": write_arguments(block.get("input", {}))}]
            block = {**block, "input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": end, "usage": response["usage"]}
    yield {"type": "message_stop"}


def _texts(blocks: list[Json], kind: str) -> str:
    return "".join(text(it.get(kind)) for it in blocks if it.get("type") == kind)


class _Reader(Reader):
    def add(self, event: Json) -> str:
        if "chunk" in event:
            event = json.loads(base64.b64decode(event["chunk"]["bytes"]))
        kind = event["type"]
        if kind in ("message", "message_start"):
            whole = event if kind == "message" else event["message"]
            self.parts, self.head = dict(enumerate(whole["content"])), whole
            return _texts(whole["content"], "text")
        if kind == "content_block_start":
            self.parts[event["index"]] = dict(event["content_block"])
            return _texts([event["content_block"]], "text")
        if kind == "content_block_delta":
            delta = without(event["delta"], "type")
            delta = {"citations": [delta["citation"]]} if "citation" in delta else delta
            merge(self.parts[event["index"]], delta, "text", "thinking", "partial_json", "content")
            return text(delta.get("text"))
        if kind == "message_delta" and self.head:
            counts = {name: it for name, it in (event.get("usage") or {}).items() if it is not None}
            self.head |= {**event["delta"], "usage": {**(self.head.get("usage") or {}), **counts}}
        return ""

    def assemble(self, head: Json, parts: list[Json]) -> Json:
        for block in parts:
            if written := block.pop("partial_json", ""):
                block["input"] = parse_arguments(written)
        return {**head, "content": parts}

    def read(self, response: Json) -> Reply:
        blocks, usage = response["content"], response.get("usage")
        uses = [it for it in blocks if it.get("type") == "tool_use"]
        calls = [ToolCall(text(it.get("id")), text(it.get("name")), it.get("input", {})) for it in uses]
        hour, minutes = (at(usage, "cache_creation", f"ephemeral_{it}_input_tokens") for it in ("1h", "5m"))
        read = at(usage, "cache_read_input_tokens")
        written = at(usage, "cache_creation_input_tokens") or count(hour, minutes) or None
        given, made = [at(usage, "input_tokens"), read, written], [at(usage, "output_tokens")]
        used = tokens(given, made, read, written, cache_write_1h_tokens=hour)
        return Reply(_texts(blocks, "text"), calls, _texts(blocks, "thinking"), used)
