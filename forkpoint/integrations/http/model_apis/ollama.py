"""Ollama's /api/chat and /api/generate. Many apps have these paths too, so a body may have only Ollama's fields."""

from __future__ import annotations

import time
from typing import Any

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
    fresh_id,
    merge,
    text,
    tokens,
    usage_of,
)

_SHARED = {
    "model",
    "stream",
    "format",
    "options",
    "keep_alive",
    "think",
    "logprobs",
    "top_logprobs",
    "truncate",
    "shift",
}
_CHAT = {*_SHARED, "messages", "tools"}
_GENERATE = {*_SHARED, "prompt", "suffix", "system", "template", "context", "raw", "images"}


class OllamaChat:
    name = "Ollama chat"

    def prompt(self, path: str, body: Any) -> Prompt | None:
        if not _asks_model("/api/chat", _CHAT, path, body) or not are_messages(body.get("messages")):
            return None
        messages = [message(it) for it in body["messages"]]
        return Prompt(body["model"], messages, without(body, "model", "messages"), body.get("stream") is not False)

    def reader(self, prompt: Prompt) -> Reader:
        return _Reader(prompt.is_streamed)

    def body(self, prompt: Prompt, reply: Reply, original: bytes | None) -> Body:
        old = _Reader().response_of(original)
        head = {
            "model": old.get("model", prompt.model),
            "created_at": old.get("created_at") or time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        }
        end = head | usage_of(reply, "prompt_eval_count", "eval_count") | without(old, "message", "logprobs")
        if at(old, "message", "content") != reply.content:
            end.pop("context", None)  # its tokens spell the old reply
        end |= {"done": True, "done_reason": "stop"}  # also after a tool call
        said = self._fields(reply, text(at(old, "message", "thinking")))
        if not prompt.is_streamed:
            return framing.as_json(end | said)
        return framing.as_lines([{**head, **said, "done": False}, end | self._fields(Reply(""), "")])

    def _fields(self, reply: Reply, thinking: str) -> Json:
        calls = [
            {"id": it.id or fresh_id("call_"), "function": {"name": it.name, "arguments": it.args}}
            for it in reply.tool_calls
        ]
        extras = {name: it for name, it in {"thinking": thinking, "tool_calls": calls}.items() if it}
        return {"message": {"role": "assistant", "content": reply.content, **extras}}


class OllamaGenerate(OllamaChat):
    name = "Ollama generate"

    def prompt(self, path: str, body: Any) -> Prompt | None:
        if not _asks_model("/api/generate", _GENERATE, path, body) or not is_name(body.get("prompt")):
            return None
        options = without(body, "model")
        messages = take_message(options, "system", "system") + take_message(options, "prompt", "user")
        return Prompt(body["model"], messages, options, body.get("stream") is not False)

    def _fields(self, reply: Reply, thinking: str) -> Json:
        return {"response": reply.content, **({"thinking": thinking} if thinking else {})}


def _asks_model(ending: str, fields: set[str], path: str, body: Any) -> bool:
    return bool(route(ending, path, body)) and is_name(body.get("model")) and body.keys() <= fields


class _Reader(Reader):
    def add(self, event: Json) -> str:
        if "done" not in event:
            return ""
        said = event.get("message") or {"content": event["response"], "thinking": event.get("thinking")}
        merge(self.parts.setdefault(0, {}), said, "content", "thinking")
        self.head |= without(event, "message", "response", "thinking")
        return text(said.get("content"))

    def assemble(self, head: Json, parts: list[Json]) -> Json:
        return {**head, "message": parts[0]}

    def read(self, response: Json) -> Reply:
        said = response["message"]
        calls = [
            ToolCall(text(it.get("id")), text(at(it, "function", "name")), at(it, "function", "arguments") or {})
            for it in said.get("tool_calls") or ()
        ]
        used = tokens([response.get("prompt_eval_count")], [response.get("eval_count")])
        return Reply(text(said.get("content")), calls, text(said.get("thinking")), used)
