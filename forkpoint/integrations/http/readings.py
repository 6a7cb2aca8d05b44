"""What a request is taken for: a plain request, a prompt to a model, or texts to embed."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from forkpoint.approvals.interrupt_payloads import as_text
from forkpoint.errors import EditError
from forkpoint.integrations.http import bodies, responses
from forkpoint.integrations.http.drafts import RequestDraft
from forkpoint.integrations.http.model_apis import detection
from forkpoint.integrations.http.model_apis.protocol import EmbeddingRequest, ModelApi, Prompt, Reply, ToolCall
from forkpoint.integrations.http.outgoing import Outgoing
from forkpoint.integrations.http.responses import Response
from forkpoint.recording.calls import Call
from forkpoint.recording.requests import CallRequest
from forkpoint.store.calls import WIRE, CallKind, Tokens
from forkpoint.values.stored_value import same_json


class PlainReading:
    """Turns a request into a call, and its response into that call's result and back."""

    def __init__(self, outgoing: Outgoing) -> None:
        self.outgoing = outgoing

    def request(self) -> CallRequest:
        return self.outgoing.as_call()

    def hear(self, chunk: bytes) -> str:
        """Gives the words that a piece of a successful response adds."""
        return ""

    def finish(self, call: Call, response: Response) -> None:
        call.finish(responses.to_stored(response))

    def response(self, result: Any) -> Response:
        return responses.from_stored(result)


class EmbeddingReading(PlainReading):
    def __init__(self, outgoing: Outgoing, asked: EmbeddingRequest) -> None:
        super().__init__(outgoing)
        self._asked = asked

    def request(self) -> CallRequest:
        asked = self._asked
        content = {"texts": asked.texts, "options": {**asked.options, "server": self.outgoing.shown_url}}
        return CallRequest(
            CallKind.EMBEDDING,
            asked.model,
            content,
            None,
            as_result=responses.from_typed,
            provider=self.outgoing.provider,
            is_plain_code=True,
        )

    def finish(self, call: Call, response: Response) -> None:
        call.finish(responses.to_stored(response, as_text=True), embedding_tokens(response), _refusal(response))


class ModelReading(PlainReading):
    """The result is the reply as a message, which a person reads and edits. Its `wire` has the response."""

    def __init__(self, outgoing: Outgoing, api: ModelApi, prompt: Prompt) -> None:
        super().__init__(outgoing)
        self._api, self._prompt, self._reader = api, prompt, api.reader(prompt)

    def request(self) -> CallRequest:
        prompt = self._prompt
        rest = {"client": self._api.name, "options": {**prompt.options, "server": self.outgoing.shown_url}}
        return CallRequest(
            CallKind.MODEL,
            prompt.model,
            {"messages": prompt.messages, **rest},
            [detection.without_ids(prompt.messages), rest, prompt.is_streamed],
            as_result=lambda value: _message(Reply(as_text(value))),
            words_in=lambda result: as_text(result.get("content") or "") if isinstance(result, dict) else "",
            provider=self.outgoing.provider,
            is_plain_code=True,
            draft=lambda: RequestDraft(self.outgoing, self._api, lambda changed: of(changed).request()),
        )

    def hear(self, chunk: bytes) -> str:
        return self._reader.feed(chunk)

    def finish(self, call: Call, response: Response) -> None:
        stored = responses.to_stored(response, as_text=True)
        if (refusal := _refusal(response)) or (reply := self._reader.reply()) is None:
            call.finish(stored, error=refusal)
        else:
            call.finish({**_message(reply), WIRE: stored}, reply.tokens, self._reader.error())

    def response(self, result: Any) -> Response:
        if isinstance(result, dict) and "status" in result:
            return responses.from_stored(result)
        reply = reply_of(result)
        response, original = Response(200, "OK", [("Content-Type", ""), ("Transfer-Encoding", "chunked")]), None
        if isinstance(result, dict) and result.get(WIRE):
            response = responses.from_stored(result[WIRE])
            self._reader.feed(original := b"".join(response.chunks))
            if (recorded := self._reader.reply()) and same_json(_message(recorded), _message(reply)):
                return response
        body = self._api.body(self._prompt, reply, original)
        headers = responses.with_header(response.headers, "content-type", body.content_type)
        return replace(response, headers=headers, chunks=body.chunks, is_cut=False)


def of(outgoing: Outgoing) -> PlainReading:
    if outgoing.method == "POST" and "json" in outgoing.content:
        if found := detection.recognise(outgoing.target, outgoing.content["json"]):
            return ModelReading(outgoing, *found)
        if asked := detection.recognise_embedding(outgoing.target, outgoing.content["json"]):
            return EmbeddingReading(outgoing, asked)
    return PlainReading(outgoing)


def embedding_tokens(response: Response) -> Tokens | None:
    return next(map(detection.embedding_tokens, bodies.parsed_json(b"".join(response.chunks))), None)


def reply_of(message: Any) -> Reply:
    """A person may have edited it."""
    if not isinstance(message, dict):
        return Reply(as_text(message))
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list) or not all(isinstance(it, dict) and isinstance(it.get("name"), str) for it in calls):
        raise EditError("/tool_calls", 'each tool call is an object, as in {"name": "search", "args": {}}.')
    if any(not isinstance(it.get("args", {}), (dict, str)) for it in calls):
        raise EditError("/tool_calls", "a tool call's `args` are an object.")
    asked = [ToolCall(str(it.get("id") or ""), it["name"], it.get("args", {})) for it in calls]
    return Reply(as_text(message.get("content") or ""), asked, as_text(message.get("reasoning") or ""))


def _message(reply: Reply) -> dict[str, Any]:
    message = {"role": "assistant", "content": reply.content, "tool_calls": [asdict(it) for it in reply.tool_calls]}
    return {**message, "reasoning": reply.reasoning} if reply.reasoning else message


def _refusal(response: Response) -> str:
    said = b"".join(response.chunks)[:2000].decode(errors="replace")
    return f"The server answered {response.status} {response.reason}. {said}" if response.status >= 400 else ""
