"""One server on loopback for the protocols of OpenAI, Anthropic, Bedrock, Gemini and Ollama.

Streamed or not, it gives the same reply. Offered `pay`, it calls that until the prompt has its result.
"""

import json
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WORDS = ("Hello", " there")
ARGUMENTS = {"amount": 40}
RATING = '{"stars": 2}'


def events(items, is_named=False):
    lines = ((f"event: {it['type']}\n" if is_named else "") + f"data: {json.dumps(it)}\n\n" for it in items)
    return "text/event-stream", "".join(lines).encode()


def whole(reply):
    return "application/json", json.dumps(reply).encode()


def openai_chat(path, request, calls, usage):
    """The model `cut` runs out of tokens inside its call, and the model `plain` cannot stream."""
    model = request.get("model") or path.split("/")[3]
    message, end = {"role": "assistant", "content": RATING if "response_format" in request else "".join(WORDS)}, "stop"
    if calls:
        arguments, end = ('{"amount": 4', "length") if model == "cut" else (json.dumps(ARGUMENTS), "tool_calls")
        call = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "pay", "arguments": arguments}}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    head, places = {"id": "chat_1", "created": 1, "model": model}, range(request.get("n") or 1)
    usage = usage or {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
    if not request.get("stream") or model == "plain":
        choices = [{"index": at, "message": message, "finish_reason": end} for at in places]
        return whole({**head, "object": "chat.completion", "choices": choices, "usage": usage})
    chunks = [
        {"choices": [{"index": at, "delta": delta, "finish_reason": None if delta else end}]}
        for delta in (message, {})
        for at in places
    ]
    chunks += [{"choices": [], "usage": usage}] if request.get("stream_options") else []
    return events({**head, "object": "chat.completion.chunk", **chunk} for chunk in chunks)


def openai_responses(path, request, calls, usage):
    text = RATING if "text" in request else "".join(WORDS)
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
    empty, delta = {"content": []}, {"type": "response.output_text.delta", "content_index": 0, "delta": text}
    if calls:
        arguments = json.dumps(ARGUMENTS)
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "pay", "arguments": arguments}
        empty, delta = {"arguments": ""}, {"type": "response.function_call_arguments.delta", "delta": arguments}
    reply = {"id": "resp_1", "object": "response", "created_at": 1, "model": request["model"], "status": "completed"}
    reply.update(output=[item], parallel_tool_calls=True, tool_choice="auto", tools=[])
    if not request.get("stream"):
        return whole(reply)
    stream = [
        {"type": "response.created", "response": {**reply, "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, **empty}},
        {**delta, "output_index": 0, "item_id": item["id"]},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": reply},
    ]
    return events(stream, is_named=True)


def anthropic(path, request, calls, usage):
    words = [RATING] if "output_config" in request else WORDS
    block, empty = {"type": "text", "text": "".join(words)}, {"text": ""}
    deltas = [{"type": "text_delta", "text": word} for word in words]
    if calls:
        block, empty = {"type": "tool_use", "id": "call_1", "name": "pay", "input": ARGUMENTS}, {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}]
    end, usage = {"stop_reason": "tool_use" if calls else "end_turn"}, usage or {"input_tokens": 11, "output_tokens": 7}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"], "usage": usage}
    if not request.get("stream"):
        return whole({**head, "content": [block], **end})
    stream = [
        {"type": "message_start", "message": {**head, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {**block, **empty}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {k: v for k, v in usage.items() if k != "cache_creation"}},
        {"type": "message_stop"},
    ]
    return events(stream, is_named=True)


def bedrock(path, request, calls, usage):
    use, end = {"toolUseId": "call_1", "name": "pay"}, {"stopReason": "tool_use" if calls else "end_turn"}
    totals = {"usage": usage or {"inputTokens": 11, "outputTokens": 7, "totalTokens": 18}, "metrics": {"latencyMs": 1}}
    if path.endswith("/converse"):
        block = {"toolUse": {**use, "input": ARGUMENTS}} if calls else {"text": "".join(WORDS)}
        return whole({"output": {"message": {"role": "assistant", "content": [block]}}, **end, **totals})
    deltas = [{"toolUse": {"input": json.dumps(ARGUMENTS)}}] if calls else [{"text": word} for word in WORDS]
    stream = [
        ("messageStart", {"role": "assistant"}),
        *([("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": use}})] if calls else []),
        *(("contentBlockDelta", {"contentBlockIndex": 0, "delta": delta}) for delta in deltas),
        ("contentBlockStop", {"contentBlockIndex": 0}),
        ("messageStop", end),
        ("metadata", totals),
    ]
    return "application/vnd.amazon.eventstream", b"".join(aws_event(*event) for event in stream)


def aws_event(kind, body):
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps(body).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def gemini(path, request, calls, usage):
    part = {"functionCall": {"id": "call_1", "name": "pay", "args": ARGUMENTS}} if calls else {"text": "".join(WORDS)}
    reply = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": usage or {"promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18},
        "modelVersion": "gemini-2.5-flash",
    }
    return events([reply]) if "stream" in path else whole(reply)


def ollama(path, request, calls, usage):
    call = {"function": {"name": "pay", "arguments": ARGUMENTS}}
    said = [{"content": "", "tool_calls": [call]}] if calls else [{"content": word} for word in WORDS]
    end = {"done": True, "done_reason": "stop", "prompt_eval_count": 11, "eval_count": 7, "message": {"content": ""}}
    lines = [*({"done": False, "message": it} for it in said), end]
    lines = [{**it, "model": request["model"], "message": {"role": "assistant", **it["message"]}} for it in lines]
    return "application/x-ndjson", "".join(f"{json.dumps(line)}\n" for line in lines).encode()


PROTOCOLS = {
    "/chat/completions": openai_chat,
    "/responses": openai_responses,
    "/v1/messages": anthropic,
    "/converse": bedrock,
    "enerateContent": gemini,
    "/api/chat": ollama,
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, sent))
        self.server.whole.append((self.path, self.headers, sent))
        protocol = next(answer for sign, answer in PROTOCOLS.items() if sign in self.path)
        calls = b'"pay"' in sent and b"paid " not in sent
        kind, body = protocol(self.path, json.loads(sent), calls, self.server.usage.get(protocol))
        self.send_response_only(200)  # with no date, which Bedrock's client puts in the reply
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Providers(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.whole = []  # each request so far, with its headers
        self.usage = {}  # by protocol, what to report in place of the usual
        self.requests, self.url = [], f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def take(self):
        """The path and the body of each request since the last time."""
        taken, self.requests = self.requests, []
        return taken

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
