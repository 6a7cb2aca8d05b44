"""Gemini's generateContent and streamGenerateContent, also on Vertex AI."""

from __future__ import annotations

from collections import Counter
from typing import Any
from urllib.parse import parse_qs, unquote

from forkpoint.integrations.http.model_apis import framing
from forkpoint.integrations.http.model_apis.prompts import (
    are_objects,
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
    text,
    tokens,
    usage_of,
)
from forkpoint.store.calls import Tokens

_MODALITIES = {"AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}
_DETAILS = {
    "promptTokensDetails": "input_{}_tokens",
    "toolUsePromptTokensDetails": "input_{}_tokens",
    "cacheTokensDetails": "cache_{}_read_tokens",
    "candidatesTokensDetails": "output_{}_tokens",
}


class Gemini:
    name = "Gemini"

    def prompt(self, path: str, body: Any) -> Prompt | None:
        found = route(r"/(?:models|tunedModels|endpoints)/([^/]+):(g|streamG)enerateContent", unquote(path), body)
        if not found:
            return None
        given = body.get("contents")
        contents: Any = [given] if isinstance(given, dict) else given
        if not are_objects(contents) or not any("parts" in it for it in contents):
            return None
        options, messages = without(body, "contents"), [message(it, "parts") for it in contents]
        if contents is not given:
            messages[0]["sent_as"] = {**messages[0].get("sent_as", {}), "in_list": False}
        for name in ("systemInstruction", "system_instruction"):
            if at(options, name, "parts"):
                system = options.pop(name)
                messages.insert(
                    0, {"role": "system", "content": system["parts"], "sent_as": {name: without(system, "parts")}}
                )
        if "sse" in parse_qs(path.partition("?")[2]).get("alt", ()):
            options["alt"] = "sse"  # without it, a stream is a JSON array
        return Prompt(found[1], messages, options, found[2] != "g")

    def reader(self, prompt: Prompt) -> Reader:
        return _Reader(prompt.is_streamed)

    def body(self, prompt: Prompt, reply: Reply, original: bytes | None) -> Body:
        old = _Reader().response_of(original)
        first, *others = old.get("candidates") or [{}]
        before = at(first, "content", "parts") or []
        replaced = [it for it in before if "functionCall" in it or ("text" in it and not it.get("thought"))]
        said: list[Json] = [{"text": reply.content}] if reply.content or not reply.tool_calls else []
        calls: list[Json] = [
            {"functionCall": {"id": it.id or fresh_id("call_"), "name": it.name, "args": it.args}}
            for it in reply.tool_calls
        ]
        if signature := next((it["thoughtSignature"] for it in replaced if it.get("thoughtSignature")), None):
            (calls or said)[0]["thoughtSignature"] = signature  # the server looks for it on the first call
        content = {"role": "model", "parts": [*(it for it in before if it not in replaced), *said, *calls]}
        candidate = {**without(first, "finishMessage"), "index": 0, "content": content, "finishReason": "STOP"}
        usage = usage_of(reply, "promptTokenCount", "candidatesTokenCount", "totalTokenCount")
        response = {"modelVersion": prompt.model, "usageMetadata": usage, **without(old, "promptFeedback")}
        response["candidates"] = [candidate, *others]
        if "alt" in prompt.options:
            return framing.as_sse([response])
        return framing.as_json([response] if prompt.is_streamed else response)


def _texts(parts: list[Json], *, are_thoughts: bool = False) -> str:
    return "".join(text(it.get("text")) for it in parts if bool(it.get("thought")) == are_thoughts)


class _Reader(Reader):
    def add(self, event: Json) -> str:
        added = ""
        for candidate in event.get("candidates") or ():
            index, parts = candidate.get("index") or 0, at(candidate, "content", "parts") or []
            known = self.parts.setdefault(index, {"index": index, "content": {"role": "model", "parts": []}})
            known |= without(candidate, "content", "index")
            known["content"]["parts"] += parts
            added += "" if index else _texts(parts)
        if event.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
            self.head |= event
        return added

    def assemble(self, head: Json, parts: list[Json]) -> Json:
        return {**head, "candidates": sorted(parts, key=lambda it: it["index"])}

    def read(self, response: Json) -> Reply:
        parts = response["candidates"][0]["content"]["parts"] if response["candidates"] else []
        asked = [it["functionCall"] for it in parts if it.get("functionCall")]
        calls = [ToolCall(text(it.get("id")), text(it.get("name")), it.get("args") or {}) for it in asked]
        return Reply(_texts(parts), calls, _texts(parts, are_thoughts=True), _tokens(response.get("usageMetadata")))


def _tokens(usage: Any) -> Tokens | None:
    details = Counter[str]()
    for field, name in _DETAILS.items():
        for part in at(usage, field) or ():
            if modality := _MODALITIES.get(text(at(part, "modality"))):
                details[name.format(modality)] += count(part.get("tokenCount"))
    given = [at(usage, "promptTokenCount"), at(usage, "toolUsePromptTokenCount")]
    made = [at(usage, "candidatesTokenCount"), at(usage, "thoughtsTokenCount")]
    return tokens(given, made, at(usage, "cachedContentTokenCount"), **details)
