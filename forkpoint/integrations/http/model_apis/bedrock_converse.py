"""Bedrock's Converse and ConverseStream."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from forkpoint.integrations.http.model_apis import framing
from forkpoint.integrations.http.model_apis.prompts import (
    are_messages,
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


class BedrockConverse:
    name = "Bedrock Converse"

    def prompt(self, path: str, body: Any) -> Prompt | None:
        if not (found := route(r"/model/(.+)/converse(-stream)?", path, body)):
            return None
        model, options = unquote(found[1]), dict(body)
        given = options.pop("messages") if are_messages(body.get("messages")) else []
        is_stored = model.startswith("arn:") and ":prompt/" in model  # then the server has the messages
        if not is_stored and not (given and all(isinstance(it.get("content"), list) for it in given)):
            return None
        return Prompt(
            model, [*take_message(options, "system", "system"), *map(message, given)], options, bool(found[2])
        )

    def reader(self, prompt: Prompt) -> Reader:
        return _Reader(prompt.is_streamed)

    def body(self, prompt: Prompt, reply: Reply, original: bytes | None) -> Body:
        old = _Reader().response_of(original)
        blocks = [it for it in at(old, "output", "message", "content") or () if at(it, "reasoningContent")]
        blocks += [{"text": reply.content}] if reply.content or not reply.tool_calls else []
        for call in reply.tool_calls:
            blocks.append(
                {"toolUse": {"toolUseId": call.id or fresh_id("tooluse_"), "name": call.name, "input": call.args}}
            )
        usage = usage_of(reply, "inputTokens", "outputTokens", "totalTokens")
        response = {"usage": usage, "metrics": {"latencyMs": 0}, **old}
        response["output"] = {"message": {"role": "assistant", "content": blocks}}
        response["stopReason"] = "tool_use" if reply.tool_calls else "end_turn"
        return framing.as_aws_events(_events(response)) if prompt.is_streamed else framing.as_json(response)


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(response["output"]["message"]["content"]):
        place, deltas = {"contentBlockIndex": index}, [block]
        if use := block.get("toolUse"):
            yield "contentBlockStart", {**place, "start": {"toolUse": without(use, "input")}}
            deltas = [{"toolUse": {"input": write_arguments(use["input"])}}]
        elif reasoning := at(block, "reasoningContent", "reasoningText"):
            deltas = [{"reasoningContent": {name: it}} for name, it in reasoning.items()]
        yield from (("contentBlockDelta", {**place, "delta": delta}) for delta in deltas)
        yield "contentBlockStop", place
    end: Json = {name: response[name] for name in ("stopReason", "additionalModelResponseFields") if name in response}
    yield "messageStop", end
    yield "metadata", without(response, "output", *end)


def _said(blocks: list[Json]) -> str:
    return "".join(
        text(it.get("text")) for block in blocks for it in at(block, "citationsContent", "content") or [block]
    )


class _Reader(Reader):
    def add(self, event: Json) -> str:
        if isinstance(blocks := at(event, "output", "message", "content"), list):
            self.head, self.parts = event, dict(enumerate(blocks))
            return _said(blocks)
        ((kind, payload),) = event.items()
        if kind == "messageStart":
            self.head["output"] = {}
        elif kind in ("messageStop", "metadata") and self.head:
            self.head |= without(payload, "p")  # `p` is padding
        elif kind in ("contentBlockStart", "contentBlockDelta"):
            delta = payload.get("start") or payload["delta"]
            if (reasoning := delta.get("reasoningContent")) and "redactedContent" not in reasoning:
                delta = {"reasoningContent": {"reasoningText": reasoning}}
            elif "delta" in payload and "toolUse" in delta:
                delta = {"written": delta["toolUse"]["input"]}
            merge(self.parts.setdefault(payload["contentBlockIndex"], {}), delta, "text", "signature", "written")
            return text(delta.get("text"))
        return ""

    def assemble(self, head: Json, parts: list[Json]) -> Json:
        for block in parts:
            if written := block.pop("written", ""):
                block["toolUse"]["input"] = parse_arguments(written)
        return {**head, "output": {"message": {"role": "assistant", "content": parts}}}

    def read(self, response: Json) -> Reply:
        blocks, usage = response["output"]["message"]["content"], response.get("usage")
        uses = [it["toolUse"] for it in blocks if "toolUse" in it and it["toolUse"].get("type") != "server_tool_use"]
        calls = [ToolCall(text(it.get("toolUseId")), text(it.get("name")), it.get("input", {})) for it in uses]
        reasoning = "".join(text(at(it, "reasoningContent", "reasoningText", "text")) for it in blocks)
        read, written = at(usage, "cacheReadInputTokens"), at(usage, "cacheWriteInputTokens")
        hour = count(*(it.get("inputTokens") for it in at(usage, "cacheDetails") or () if at(it, "ttl") == "1h"))
        given, made = [at(usage, "inputTokens"), read, written], [at(usage, "outputTokens")]
        return Reply(_said(blocks), calls, reasoning, tokens(given, made, read, written, cache_write_1h_tokens=hour))
