"""The providers' own SDKs send requests that are recognised, read replies as Forkpoint does, and read its bodies."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic
import boto3
import ollama
import openai
import pydantic
import pytest
from google import genai

from forkpoint.integrations.http.model_apis import detection
from forkpoint.integrations.http.model_apis.protocol import Reply, ToolCall
from forkpoint.store.calls import Tokens
from tests.support import providers_stand_in as stand_in

HI = [{"role": "user", "content": "Hi"}]
ARN = "arn:aws:bedrock:us-east-1:1:inference-profile/m:0"
SCHEMA = {"type": "object"}
TYPED = Reply('Süß "}\n🙂', [ToolCall("a1", "pay", {"to": "Zoë", "id": [1]}), ToolCall("", "look", {})])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.asked = self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        kind, self.server.sent = self.server.answer(*self.server.asked)
        self.send_response_only(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(self.server.sent)))
        self.end_headers()
        self.wfile.write(self.server.sent)


@pytest.fixture(scope="module")
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as it:
        threading.Thread(target=it.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{it.server_port}"
        it.openai = openai.OpenAI(base_url=f"{url}/proxy/v1", api_key="k", max_retries=0)
        it.azure = openai.AzureOpenAI(azure_endpoint=url, api_key="k", api_version="1", max_retries=0)
        it.anthropic = anthropic.Anthropic(base_url=url, api_key="k", max_retries=0)
        it.vertex = anthropic.AnthropicVertex(base_url=url, region="r", project_id="p", access_token="k")
        it.invoke = anthropic.AnthropicBedrock(base_url=url, aws_region="r", aws_access_key="k", aws_secret_key="k")
        it.gemini = genai.Client(api_key="k", http_options={"base_url": url})
        keys = {"aws_access_key_id": "k", "aws_secret_access_key": "k", "region_name": "us-east-1"}
        it.bedrock = boto3.client("bedrock-runtime", endpoint_url=url, **keys)
        it.ollama = ollama.Client(url)
        yield it
        it.shutdown()


def chat(server, streams, tool, client="openai"):
    api, asked = getattr(server, client).chat.completions, {"model": "m", "messages": HI}
    asked["tools"] = [{"type": "function", "function": {"name": tool, "parameters": SCHEMA, "strict": True}}]
    if streams:
        with api.stream(**asked, stream_options={"include_usage": True}) as stream:
            got = stream.get_final_completion()
    else:
        got = api.parse(**asked)
    said = got.choices[0].message
    calls = [ToolCall(it.id, it.function.name, json.loads(it.function.arguments)) for it in said.tool_calls or ()]
    assert got.choices[0].finish_reason == ("tool_calls" if calls else "stop")
    return Reply(said.content or "", calls, tokens=Tokens(got.usage.prompt_tokens, got.usage.completion_tokens))


def responses(server, streams, tool):
    api, asked = server.openai.responses, {"model": "m", "input": "Hi"}
    asked["tools"] = [{"type": "function", "name": tool, "parameters": SCHEMA}]
    if streams == "raw":
        got = list(api.create(**asked, stream=True))[-1].response
    elif streams:
        with api.stream(**asked) as stream:
            deltas = [it.delta for it in stream if it.type == "response.output_text.delta"]
            got = stream.get_final_response()
        assert "".join(deltas) == got.output_text
    else:
        got = api.parse(**asked)
    calls = [ToolCall(it.call_id, it.name, json.loads(it.arguments)) for it in got.output if it.type == "function_call"]
    return Reply(got.output_text, calls, tokens=got.usage and Tokens(got.usage.input_tokens, got.usage.output_tokens))


def messages(server, streams, tool, client="anthropic"):
    api, asked = getattr(server, client).messages, {"model": "m", "messages": HI, "max_tokens": 9}
    asked["tools"] = [{"name": tool, "input_schema": SCHEMA}]
    if streams:
        with api.stream(**asked) as stream:
            got = stream.get_final_message()
    else:
        got = api.create(**asked)
    server.blocks = [it.to_dict() for it in got.content]
    calls = [ToolCall(it.id, it.name, it.input) for it in got.content if it.type == "tool_use"]
    assert got.stop_reason == ("tool_use" if calls else "end_turn")
    said = "".join(it.text for it in got.content if it.type == "text")
    return Reply(said, calls, tokens=Tokens(got.usage.input_tokens, got.usage.output_tokens))


def gemini(server, streams, tool):
    api, asked = server.gemini.models, {"model": "m", "contents": "Hi"}
    asked["config"] = {"tools": [{"function_declarations": [{"name": tool}]}]}
    got = list(api.generate_content_stream(**asked)) if streams else [api.generate_content(**asked)]
    calls = [ToolCall(it.id, it.name, it.args) for piece in got for it in piece.function_calls or ()]
    server.blocks, used = [part for piece in got for part in piece.parts], got[-1].usage_metadata
    said = "".join(it.text or "" for it in server.blocks if not it.thought)
    return Reply(said, calls, tokens=Tokens(used.prompt_token_count, used.candidates_token_count))


def converse(server, streams, tool):
    asked = {"modelId": ARN, "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    asked["toolConfig"] = {"tools": [{"toolSpec": {"name": tool, "inputSchema": {"json": SCHEMA}}}]}
    if streams:
        got, blocks = {}, []
        for event in server.bedrock.converse_stream(**asked)["stream"]:
            (payload,) = event.values()
            got |= payload
            if use := payload.get("delta", {}).get("toolUse"):
                blocks[-1]["toolUse"]["input"] = json.loads(use["input"])
            else:
                blocks += [payload[name] for name in ("start", "delta") if name in payload]
    else:
        got = server.bedrock.converse(**asked)
        blocks = got["output"]["message"]["content"]
    calls = [ToolCall(use["toolUseId"], use["name"], use["input"]) for it in blocks if (use := it.get("toolUse"))]
    assert got["stopReason"] == ("tool_use" if calls else "end_turn")
    used = Tokens(got["usage"]["inputTokens"], got["usage"]["outputTokens"])
    return Reply("".join(it.get("text", "") for it in blocks), calls, tokens=used)


def ollama_chat(server, streams, tool):
    got = server.ollama.chat("m", HI, tools=[{"type": "function", "function": {"name": tool}}], stream=streams)
    got = list(got) if streams else [got]
    calls = [
        ToolCall("", it.function.name, it.function.arguments) for line in got for it in line.message.tool_calls or ()
    ]
    said = "".join(line.message.content for line in got)
    return Reply(said, calls, tokens=Tokens(got[-1].prompt_eval_count, got[-1].eval_count))


ASKS = {
    "chat": chat,
    "azure": lambda *given: chat(*given, "azure"),
    "responses": responses,
    "anthropic": messages,
    "gemini": gemini,
    "converse": converse,
    "ollama": ollama_chat,
}
CLOUDS = {"vertex": lambda *given: messages(*given, "vertex"), "invoke": lambda *given: messages(*given, "invoke")}
both_ways = pytest.mark.parametrize("streams", [False, True])


def provider(path, body):
    protocol = next(answer for sign, answer in stand_in.PROTOCOLS.items() if sign in path)
    kind, data = protocol(path, body, '"pay"' in json.dumps(body), None)
    if protocol is stand_in.ollama and not body["stream"]:  # the stand-in always streams
        lines = [json.loads(it) for it in data.splitlines()]
        said = {**lines[0]["message"], "content": "".join(it["message"]["content"] for it in lines)}
        return stand_in.whole({**lines[-1], "message": said})
    return kind, data


def typed(reply, original=None):
    def answer(path, body):
        api, prompt = detection.recognise(path, body)
        built = api.body(prompt, reply, original)
        return built.content_type, b"".join(built.chunks)

    return answer


def recorded(server):
    api, prompt = detection.recognise(*server.asked)
    reader = api.reader(prompt)
    streamed = reader.feed(server.sent)
    assert streamed == (reader.reply().content if prompt.is_streamed else "")
    assert not reader.error()
    return prompt, reader.reply()


@both_ways
@pytest.mark.parametrize("tool", ["pay", "other"])
@pytest.mark.parametrize("name", ASKS)
def test_a_reply_is_read_as_the_sdk_reads_it_and_can_be_edited(server, name, streams, tool):
    server.answer = provider
    raw = streams and name == "responses"  # the stand-in leaves out events that the SDK's helper needs
    expected = ASKS[name](server, "raw" if raw else streams, tool)
    prompt, reply = recorded(server)
    assert reply == expected
    assert bool(reply.tool_calls) == (tool == "pay") != bool(reply.content)
    assert (prompt.model, prompt.is_streamed) == (ARN if name == "converse" else "m", streams)
    assert [(it["role"], it["content"]) for it in prompt.messages] in ([("user", "Hi")], [("user", [{"text": "Hi"}])])

    server.answer = typed(Reply("Edited"), server.sent)
    assert ASKS[name](server, streams, tool) == Reply("Edited", tokens=reply.tokens or Tokens(0, 0))


@both_ways
@pytest.mark.parametrize("reply", [TYPED, replace(TYPED, content=""), Reply("")])
@pytest.mark.parametrize("name", ASKS | CLOUDS)
def test_the_sdk_reads_a_typed_reply(server, name, streams, reply):
    server.answer = typed(replace(reply, tokens=Tokens(3, 2)))
    for got in (got_by_sdk := (ASKS | CLOUDS)[name](server, streams, "pay"), read := recorded(server)[1]):
        assert (got.content, got.tokens) == (reply.content, Tokens(3, 2))
        assert [(it.name, it.args) for it in got.tool_calls] == [(it.name, it.args) for it in reply.tool_calls]
    assert all(new.id == (old.id or new.id) != "" for old, new in zip(reply.tool_calls, read.tool_calls, strict=True))
    assert name == "ollama" or got_by_sdk == read  # Ollama's SDK drops the ids


@both_ways
def test_ollama_generates_a_typed_reply(server, streams):
    server.answer = typed(Reply("Süß"))
    got = server.ollama.generate("m", "Hi", system="Be brief", stream=streams)
    assert "".join(it.response for it in (got if streams else [got])) == "Süß"
    prompt, reply = recorded(server)
    assert ([it["content"] for it in prompt.messages], reply.content) == (["Be brief", "Hi"], "Süß")


def test_a_typed_reply_is_parsed_into_the_format_that_was_asked_for(server):
    class Rating(pydantic.BaseModel):
        stars: int

    server.answer = typed(Reply('{"stars": 5}'))
    got = server.openai.chat.completions.parse(model="m", messages=HI, response_format=Rating)
    assert got.choices[0].message.parsed == Rating(stars=5)
    assert server.openai.responses.parse(model="m", input="Hi", text_format=Rating).output_parsed == Rating(stars=5)


@both_ways
def test_an_edit_keeps_signed_reasoning(server, streams):
    thinking = {"type": "thinking", "thinking": "Hm", "signature": "c2ln"}
    original = {"type": "message", "id": "msg_7", "content": [thinking, {"type": "text", "text": "Old"}]}
    server.answer = typed(Reply("New"), json.dumps(original).encode())
    messages(server, streams, "pay")
    assert server.blocks[0] == thinking
    assert recorded(server)[1] == Reply("New", reasoning="Hm", tokens=Tokens(0, 0))

    parts = [{"text": "Hm", "thought": True}, {"functionCall": {"name": "pay"}, "thoughtSignature": "c2ln"}]
    server.answer = typed(TYPED, json.dumps({"candidates": [{"content": {"parts": parts}}]}).encode())
    gemini(server, streams, "pay")
    assert [it.thought_signature for it in server.blocks] == [None, None, b"sig", None]

    item = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm"}]}
    blocks = [{"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "c2ln"}}}]
    for ask, original in ((responses, {"output": [item]}), (converse, {"output": {"message": {"content": blocks}}})):
        server.answer = typed(Reply("New"), json.dumps(original).encode())
        assert ask(server, streams, "pay").content == "New"
        assert recorded(server)[1].reasoning == "Hm"


def invoke(server, model, **body):
    return server.bedrock.invoke_model(modelId=model, body=json.dumps(body))


@pytest.mark.parametrize(
    ("ask", "answer", "used"),
    [
        (
            lambda it: it.openai.embeddings.create(model="embed", input="a"),
            {"data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 4}},
            4,
        ),
        (lambda it: it.azure.embeddings.create(model="embed", input=["a"]), {"data": [{"embedding": [1.0]}]}, None),
        (lambda it: it.ollama.embed("embed", ["a"]), {"embeddings": [[1.0]], "prompt_eval_count": 4}, 4),
        (lambda it: it.ollama.embeddings("embed", "a"), {"embedding": [1.0]}, None),
        (lambda it: it.gemini.models.embed_content(model="embed", contents="a"), {"embeddings": []}, None),
        (lambda it: invoke(it, "embed", inputText="a"), {"inputTextTokenCount": 4}, 4),
        (lambda it: invoke(it, "embed", texts=["a"], input_type="search_query"), {"embeddings": []}, None),
    ],
)
def test_a_request_for_embeddings_is_recognised(server, ask, answer, used):
    server.answer = lambda *_: stand_in.whole(answer)
    ask(server)
    request = detection.recognise_embedding(*server.asked)
    assert (request.model, request.texts) == ("embed", ["a"])
    assert detection.embedding_tokens(answer) == (used and Tokens(used, 0))
    assert detection.recognise(*server.asked) is None
