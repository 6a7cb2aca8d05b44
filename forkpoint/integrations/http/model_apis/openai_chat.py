"""OpenAI's chat completions, which Azure and many other servers speak too."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from forkpoint.integrations.http.model_apis import framing
from forkpoint.integrations.http.model_apis.prompts import (
    are_messages,
    message,
    route,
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
from forkpoint.store.calls import Tokens

_GROWING = ("content", "refusal", "reasoning", "reasoning_content", "name", "arguments", "input", "transcript", "data")


class OpenAIChat:
    name = "OpenAI chat"

    def prompt(self, path: str, body: Any) -> Prompt | None:
        found = route(r"(?:/deployments/([^/]+))?/chat/completions", path, body)
        if not found or not are_messages(body.get("messages")):
            return None
        model, deployment = text(body.get("model")), unquote(found[1] or "")
        options = without(body, "messages", *(["model"] if model and not deployment else []))
        options |= {"deployment": deployment} if deployment else {}
        return Prompt(model or deployment, [message(it) for it in body["messages"]], options, bool(body.get("stream")))

    def reader(self, prompt: Prompt) -> Reader:
        return _Reader(prompt.is_streamed)

    def body(self, prompt: Prompt, reply: Reply, original: bytes | None) -> Body:
        old = _Reader().response_of(original)
        first, *others = old.get("choices") or [{}]
        before = first.get("message") or {}
        stale = ("tool_calls", "function_call", *(() if _said(before) == reply.content else ("annotations", "audio")))
        content = reply.content or (None if reply.tool_calls else "")
        said = {**without(before, *stale), "role": "assistant", "content": content, "refusal": None}
        known = {text(it.get("id")): it for it in before.get("tool_calls") or ()}
        calls, end = [_written_call(it, known.get(it.id, {})) for it in reply.tool_calls], "stop"
        if len(calls) == 1 and prompt.options.get("functions"):
            said["function_call"], end = calls[0]["function"], "function_call"
        elif calls:
            said["tool_calls"], end = calls, "tool_calls"
        choices = [{**first, "index": 0, "message": said, "logprobs": None, "finish_reason": end}, *others]
        head = {"id": fresh_id("chatcmpl-"), "created": int(time.time()), "model": prompt.model}
        head |= without(old, "choices", "usage")
        usage = old.get("usage") or usage_of(reply, "prompt_tokens", "completion_tokens", "total_tokens")
        if not prompt.is_streamed:
            return framing.as_json({**head, "object": "chat.completion", "choices": choices, "usage": usage})
        chunks: list[Json] = [{"choices": [it]} for choice in choices for it in _deltas(choice)]
        if at(prompt.options, "stream_options", "include_usage"):
            chunks.append({"choices": [], "usage": usage})
        head["object"] = "chat.completion.chunk"
        return framing.as_sse((head | it for it in chunks), end="data: [DONE]\n\n")


def _written_call(call: ToolCall, old: Json) -> Json:
    kind, field = ("custom", "input") if old.get("custom") else ("function", "arguments")
    asked = {"name": call.name, field: write_arguments(call.args)}
    return {**without(old, "index"), "id": call.id or fresh_id("call_"), "type": kind, kind: asked}


def _deltas(choice: Json) -> Iterator[Json]:
    said, head = choice.get("message") or {}, {"index": choice.get("index"), "finish_reason": None}
    yield {**head, "delta": without(said, "tool_calls")}
    for index, call in enumerate(said.get("tool_calls") or ()):
        yield {**head, "delta": {"tool_calls": [{**call, "index": index}]}}
    yield {**head, "delta": {}, "finish_reason": choice.get("finish_reason")}


def _said(said: Json) -> str:
    content = said.get("content")
    if isinstance(content, list):  # Mistral's reasoning models answer in blocks
        content = "".join(text(at(it, "text")) for it in content)
    return text(content) or text(said.get("refusal"))


class _Reader(Reader):
    def add(self, event: Json) -> str:
        added = ""
        for choice in event["choices"] or ():
            if not choice.keys() & {"delta", "message", "finish_reason"}:
                continue
            index, delta = choice.get("index") or 0, choice.get("delta") or choice.get("message") or {}
            part = self.parts.setdefault(index, {"index": index, "message": {}, "calls": {}})
            merge(part, without(choice, "delta", "message"))
            blocks = {"content": _said(delta)} if isinstance(delta.get("content"), list) else {}
            merge(part["message"], without(delta, "tool_calls") | blocks, *_GROWING)
            for call in delta.get("tool_calls") or ():
                _add_call(part["calls"], call, is_whole=not choice.get("delta"))
            added += "" if index else _said(delta)
        self.head |= {name: it for name, it in without(event, "choices", "error").items() if it} | {"choices": []}
        return added

    def assemble(self, head: Json, parts: list[Json]) -> Json:
        for part in parts:
            if calls := part.pop("calls"):
                part["message"]["tool_calls"] = list(calls.values())
        return {**head, "choices": sorted(parts, key=lambda it: it["index"])}

    def read(self, response: Json) -> Reply:
        said = response["choices"][0]["message"]
        legacy = [{"function": said["function_call"]}] if said.get("function_call") else []
        calls = [_read_call(it) for it in said.get("tool_calls") or legacy]
        reasoning = text(said.get("reasoning_content")) or text(said.get("reasoning"))
        usage = response.get("usage") or at(response, "x_groq", "usage")
        return Reply(_said(said), calls, reasoning, openai_tokens(usage, "prompt", "completion"))


def _add_call(calls: dict[Any, Json], call: Json, *, is_whole: bool) -> None:
    """Some servers give no index. There an id starts a call, and the rest belongs to the last one."""
    index = len(calls) if is_whole else call.get("index")
    if index is None:
        index = call.get("id") or next(reversed(calls), 0)
    merge(calls.setdefault(index, {}), without(call, "index"), *_GROWING)


def _read_call(call: Json) -> ToolCall:
    if custom := call.get("custom"):
        return ToolCall(text(call.get("id")), text(custom.get("name")), text(custom.get("input")))
    name, arguments = at(call, "function", "name"), at(call, "function", "arguments")
    return ToolCall(text(call.get("id")), text(name), parse_arguments("" if arguments is None else arguments))


def openai_tokens(usage: Any, input_word: str, output_word: str) -> Tokens | None:
    """Chat and Responses report the same counts, with different words for the input and the output."""
    given, made = at(usage, f"{input_word}_tokens"), at(usage, f"{output_word}_tokens")
    inputs, outputs = at(usage, f"{input_word}_tokens_details"), at(usage, f"{output_word}_tokens_details")
    reasoning = at(outputs, "reasoning_tokens")
    is_apart = at(usage, "total_tokens") == count(given, made, reasoning)  # as xAI counts its reasoning
    return tokens(
        [given],
        [made, reasoning if is_apart else None],
        at(inputs, "cached_tokens"),
        at(usage, "cache_creation_input_tokens") or at(inputs, "cache_write_tokens"),
        cache_write_1h_tokens=at(inputs, "cache_creation_token_details", "ephemeral_1h_input_tokens"),
        input_audio_tokens=at(inputs, "audio_tokens"),
        input_image_tokens=at(inputs, "image_tokens"),
        output_audio_tokens=at(outputs, "audio_tokens"),
        output_image_tokens=at(outputs, "image_tokens"),
    )
