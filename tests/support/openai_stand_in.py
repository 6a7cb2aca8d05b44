"""An OpenAI-compatible server on loopback, whose replies follow from the request.

Offered tools, it calls the one that the user names, with the user's numbers, and then reports the
result. Asked for a schema, it fills one in. Otherwise it repeats the last message.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def filled(schema, root, said, numbers):
    schema = root.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], schema)
    if options := schema.get("anyOf"):
        return filled(options[0], root, said, numbers)
    if "enum" in schema:
        return schema["enum"][0]
    kind = schema.get("type")
    if kind == "object":
        return {name: filled(part, root, said, numbers) for name, part in schema.get("properties", {}).items()}
    if kind == "array":
        return [filled(schema.get("items", {}), root, f"{said} {at}", numbers) for at in (1, 2)]
    if kind in ("integer", "number"):
        return numbers.pop(0) if numbers else 1
    return False if kind == "boolean" else said[-80:]


def reply_to(request):
    last, tools = request["messages"][-1], [tool["function"] for tool in request.get("tools", [])]
    said = text_of(last)
    numbers = [int(number) for number in re.findall(r"\d+", said)]
    has_result = last["role"] == "tool" or "Observation:" in said
    if schema := request.get("response_format", {}).get("json_schema", {}).get("schema"):
        return json.dumps(filled(schema, schema, said, numbers)), None
    if "</code>" in (request.get("stop") or []):
        return f"Thought: Next.\n<code>\n{'final_answer(total)' if has_result else f'total = sum({numbers})'}\n", None
    must_call = request.get("tool_choice") not in (None, "auto", "none")
    if tools and (must_call or not has_result):
        named = [
            tool
            for tool in tools
            if tool["name"].lower() in said.lower() or (has_result and tool["name"] == "final_answer")
        ]
        tool = named[-1] if named else tools[0]
        schema = tool.get("parameters", {})
        call = {"name": tool["name"], "arguments": json.dumps(filled(schema, schema, said, numbers))}
        return "", [{"index": 0, "id": f"call_{len(request['messages'])}", "type": "function", "function": call}]
    return f"The result is {said[-200:]}" if has_result else f"You said: {said[-200:]}", None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        text, calls = self.server.reply_to(request)
        head = {"id": f"reply-{len(self.server.requests)}", "created": 0, "model": request["model"]}
        usage, end = (
            {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18},
            "tool_calls" if calls else "stop",
        )
        if not request.get("stream"):
            choice = {
                "index": 0,
                "message": {"role": "assistant", "content": text, "tool_calls": calls},
                "finish_reason": end,
            }
            self._send(
                "application/json",
                json.dumps({**head, "object": "chat.completion", "choices": [choice], "usage": usage}),
            )
            return
        deltas = [
            {"role": "assistant", "content": "", "tool_calls": calls},
            *({"content": word} for word in re.findall(r"\S+|\s+", text)),
            {},
        ]
        chunks = [
            {"choices": [{"index": 0, "delta": delta, "finish_reason": None if delta else end}]} for delta in deltas
        ]
        chunks += [{"choices": [], "usage": usage}] if request.get("stream_options", {}).get("include_usage") else []
        events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
        self._send("text/event-stream", "".join(f"data: {event}\n\n" for event in (*events, "[DONE]")))

    def _send(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.reply_to = [], reply_to
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
