"""Model APIs' protocols: what is a prompt, how a reply is read however it is cut, and what junk does."""

import copy
import json
import random

import pytest

from forkpoint.integrations.http.model_apis import framing
from forkpoint.integrations.http.model_apis.detection import recognise, recognise_embedding, without_ids
from forkpoint.integrations.http.model_apis.protocol import Reply, ToolCall
from forkpoint.store.calls import Tokens

HI = [{"role": "user", "content": "Hi"}]
CHAT = {"model": "m", "messages": HI, "stream": True}
CONTENTS = {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}
REQUESTS = {
    "chat": ("/v1/chat/completions", {**CHAT, "stream_options": {"include_usage": True}}),
    "responses": ("/v1/responses", {"model": "m", "input": HI, "stream": True}),
    "anthropic": ("/v1/messages?beta=true", {**CHAT, "max_tokens": 9}),
    "invoke": ("/model/m/invoke-with-response-stream", {"messages": HI, "max_tokens": 9, "anthropic_version": "1"}),
    "gemini": ("/v1beta/models/m:streamGenerateContent?alt=sse", CONTENTS),
    "array": ("/v1beta/models/m:streamGenerateContent", CONTENTS),
    "converse": ("/model/m/converse-stream", {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}),
    "ollama": ("/api/chat", {"model": "m", "messages": HI}),
}
REPLY = Reply('ü"}\\🙂', [ToolCall("a", "pay", {"to": "{"})], tokens=Tokens(3, 2))


def reader_of(name):
    api, prompt = recognise(*REQUESTS[name])
    return api.reader(prompt)


def built(name, original=None):
    api, prompt = recognise(*REQUESTS[name])
    return b"".join(api.body(prompt, REPLY, original).chunks)


def read(name, *events):
    reader = reader_of(name)
    reader.feed(b"".join(framing.as_sse(events).chunks))
    return reader


def spoiled(value, draw):
    if draw.random() < 0.08:
        return draw.choice([None, 1, -1, True, "", "x", [], [1], [{}], {}, {"a": []}])
    if isinstance(value, dict):
        return {name: spoiled(it, draw) for name, it in value.items() if draw.random() > 0.03}
    return [spoiled(it, draw) for it in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", REQUESTS)
def test_a_body_may_be_cut_at_every_byte(name):
    data = built(name)
    raw = data.replace(b"\\ud83d\\ude42", "🙂".encode())
    forms = (
        [data] if name in ("invoke", "converse") else [raw, raw.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + raw.strip()]
    )
    for form in forms:
        reader, said = reader_of(name), ""
        for at in range(len(form)):
            said += reader.feed(form[at : at + 1])
        assert (reader.reply(), reader.error()) == (REPLY, "")
        assert said == REPLY.content or not form.endswith(b"\n")


@pytest.mark.parametrize("name", REQUESTS)
def test_junk_raises_nothing(name):
    draw, data = random.Random(name), built(name)
    for junk in (
        b"",
        b"<html>",
        b'{"ok": true}',
        b"[1]",
        b"data: 1\n\n",
        b"\0" * 40,
        b'{"a":' * 3000 + b"1" + b"}" * 3000,
    ):
        reader = reader_of(name)
        assert (reader.feed(junk), reader.reply(), reader.error()) == ("", None, "")
    events = framing.EventSplitter().feed(data)
    for _ in range(60):
        at = draw.randrange(len(data))
        for junk in (data[:at] + draw.randbytes(3) + data[at + 2 :], json.dumps(spoiled(events, draw)).encode()):
            reader = reader_of(name)
            assert isinstance(reader.feed(junk) + reader.error() + (reader.reply() or REPLY).content, str)
            assert built(name, junk)
        path, body = REQUESTS[name]
        body = spoiled(body, draw)
        assert recognise_embedding(path, body) is None
        if found := recognise(path, body):
            assert all({"role", "content"} <= it.keys() for it in without_ids(found[1].messages))


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages", {"to": "Ann", "messages": HI}),
        ("/v1/messages", {"model": "m", "messages": HI}),
        ("/v1/messages/count_tokens", {**CHAT, "max_tokens": 9}),
        ("/v1/messages/batches", {**CHAT, "max_tokens": 9}),
        ("/send?next=/v1/chat/completions", CHAT),
        ("/v1/chat/completions/chat_1", CHAT),
        ("/surveys/7/responses", {"model": "Corolla", "input": "Good"}),
        ("/v1/responses", {"model": "Corolla", "input": "Good", "stars": 5}),
        ("/v1/responses", {"model": "Corolla", "input": [{"type": "text", "answer": "Good"}]}),
        ("/v1/responses", {"model": "m", "input": HI, "background": True}),
        ("/v1/responses/resp_1/cancel", {"model": "m", "input": HI}),
        ("/api/chat", {**CHAT, "room": 7}),
        ("/api/generate", {"model": "invoice", "prompt": "May", "send_to": "Ann"}),
        ("/model/amazon.titan-text-lite-v1/invoke", {"inputText": "Hi"}),
        ("/v1/embeddings", {"model": "m", "input": "a", "collection": "notes"}),
        ("/v1/chat/completions", [CHAT]),
    ],
)
def test_other_posts_are_not_model_calls(path, body):
    assert (recognise(path, body), recognise_embedding(path, body)) == (None, None)


def test_different_bodies_give_different_prompts():
    turns = [
        {"role": role, **rest} for role in ("system", "developer") for rest in ({"content": ""}, {"content": "S"}, {})
    ]
    inputs = [{"input": "Hi"}, {"input": HI}, {"input": HI, "instructions": "S"}, {"input": HI, "instructions": None}]
    inputs += [{"input": HI, "stream": False}, *({"input": [it, *HI]} for it in turns)]
    asked = [("/v1/responses", {"model": "m", **it}) for it in inputs]
    contents = [{"parts": [], **it} for it in ({}, {"role": "user"}, {"role": "model"}, {"role": "assistant"})]
    asked += [("/models/m:generateContent", {"contents": form}) for it in contents for form in (it, [it])]
    asked += [(f"/openai/deployments/{it}/chat/completions", CHAT) for it in "ab"]
    before = copy.deepcopy(asked)
    prompts = [recognise(*it)[1] for it in asked]
    assert all(prompts.count(it) == 1 for it in prompts)
    assert {said["role"] for it in prompts for said in it.messages} == {"system", "user", "assistant"}
    assert asked == before


@pytest.mark.parametrize(
    ("name", "event", "expected"),
    [
        ("chat", {"choices": [{"message": {}}]}, None),
        (
            "chat",
            {"choices": [{"message": {}}], "usage": {"prompt_tokens": 1 << 40, "completion_tokens": 2}},
            Tokens(0, 2),
        ),
        (
            "responses",
            {
                "output": [],
                "usage": {
                    "input_tokens": 9,
                    "output_tokens": 2,
                    "input_tokens_details": {"cached_tokens": 4, "audio_tokens": 3},
                },
            },
            Tokens(9, 2, 4, 0, {"input_audio_tokens": 3}),
        ),
        (
            "anthropic",
            {
                "type": "message",
                "content": [],
                "usage": {
                    "input_tokens": 1,
                    "output_tokens": 2,
                    "cache_read_input_tokens": 10,
                    "cache_creation": {"ephemeral_1h_input_tokens": 20, "ephemeral_5m_input_tokens": 5},
                },
            },
            Tokens(36, 2, 10, 25, {"cache_write_1h_tokens": 20}),
        ),
        (
            "converse",
            {
                "output": {"message": {"content": []}},
                "usage": {
                    "inputTokens": 1,
                    "outputTokens": 2,
                    "cacheReadInputTokens": 10,
                    "cacheWriteInputTokens": 20,
                    "cacheDetails": [{"ttl": "1h", "inputTokens": 20}],
                },
            },
            Tokens(31, 2, 10, 20, {"cache_write_1h_tokens": 20}),
        ),
        (
            "gemini",
            {
                "usageMetadata": {
                    "promptTokenCount": 9,
                    "candidatesTokenCount": 2,
                    "thoughtsTokenCount": 5,
                    "cachedContentTokenCount": 4,
                    "promptTokensDetails": [{"modality": "IMAGE", "tokenCount": 3}],
                }
            },
            Tokens(9, 7, 4, 0, {"input_image_tokens": 3}),
        ),
    ],
)
def test_tokens_of_a_whole_answer_to_a_streaming_request(name, event, expected):
    reader = reader_of(name)
    reader.feed(json.dumps(event, indent=1).encode())
    assert reader.reply().tokens == expected


def test_a_stream_is_read_though_none_was_asked_for():
    api, prompt = recognise("/v1/chat/completions", {**CHAT, "stream": False})
    reader = api.reader(prompt)
    reader.feed(built("chat"))
    assert reader.reply() == REPLY


def test_the_first_choice_is_gathered_from_its_pieces():
    calls = [
        (0, {"name": "pay", "arguments": '{"a"'}),
        (1, {"name": "cut", "arguments": "{"}),
        (0, {"arguments": ":1}"}),
    ]
    choices = [{"index": 1, "delta": {"content": "No"}}, *({"index": 0, "delta": {"content": it}} for it in "Yes")]
    choices += [{"index": 0, "delta": {"tool_calls": [{"index": at, "function": it}]}} for at, it in calls]
    reply = read("chat", *({"choices": [it]} for it in choices)).reply()
    assert reply == Reply("Yes", [ToolCall("", "pay", {"a": 1}), ToolCall("", "cut", "{")])


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("chat", {"error": {"message": "Busy"}}),
        ("responses", {"type": "error", "message": "Busy"}),
        ("responses", {"type": "response.failed", "response": {"error": {"message": "Busy"}}}),
        ("anthropic", {"type": "error", "error": {"message": "Busy"}}),
        ("ollama", {"error": "Busy"}),
    ],
)
def test_an_error_in_a_stream_is_reported(name, event):
    assert read(name, event).error() == "Busy"


def test_only_drawn_ids_are_numbered():
    def conversation(a, b):
        own = {"id": "x", "tool_use_id": "x"}
        items = [
            {"type": "reasoning", "id": b, "summary": []},
            {"type": "function_call", "id": b + b, "call_id": a, "name": "pay", "arguments": "{}"},
            {"type": "function_call_output", "call_id": a, "output": [own]},
            {"type": "item_reference", "id": "x"},
        ]
        blocks = [
            {"type": "tool_use", "id": a, "input": own},
            {"type": "tool_result", "tool_use_id": a, "content": [own]},
            {"toolUse": {"toolUseId": b, "input": own}},
            {"functionResponse": {"id": b, "response": own}},
        ]
        return [
            *recognise("/v1/responses", {"model": "m", "input": items})[1].messages,
            {"role": "assistant", "content": blocks, "tool_calls": [{"id": a, "args": own}]},
            {"role": "tool", "tool_call_id": b, "content": [own]},
        ]

    given = conversation("p", "q")
    assert without_ids(given) == without_ids(conversation("r", "s")) != without_ids(conversation("r", "r"))
    assert json.dumps(without_ids(given)).count('"x"') == json.dumps(given).count('"x"')
    assert given == conversation("p", "q")
