"""A web service on loopback with awkward responses. It logs each request that reaches it."""

import gzip
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

TOKEN, COOKIE = "tok3n0fTheShop0123456789", "c00kie0fTheShop0123456789"
JSON = {"Content-Type": "application/json"}


def model_reply(path, request):
    """A model that repeats the prompt, for 30 tokens in and 3 out, and embeds by a few words, for 5."""
    if path.endswith("embeddings"):
        vectors = [[0.1 + (word in text) for word in ("returns", "shipping")] for text in request["input"]]
        return {"data": [{"embedding": it} for it in vectors], "usage": {"prompt_tokens": 5, "total_tokens": 5}}
    message = {"role": "assistant", "content": request["messages"][-1]["content"]}
    usage = {"prompt_tokens": 30, "completion_tokens": 3, "total_tokens": 33}
    return {"object": "chat.completion", "choices": [{"index": 0, "message": message}], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body, path = self.read_body(), urlsplit(self.path).path
        self.server.hits.append((self.command, self.path, body))
        self.server.headers.append(dict(self.headers))
        if path == "/stream":
            self.send(200, None, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
            for at, piece in enumerate(["data: é1\n\n".encode(), b"data: 2", b"\n\ndata: 3\n\n", b""]):
                if at == 1 and "gated" in self.path:
                    assert self.server.gate.wait(60)
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        elif path == "/until-closed":
            self.send(200, None, {"Connection": "close"})
            self.wfile.write(b"all of it")
        elif path == "/hang-up":
            self.close_connection = True
        elif path == "/late":
            self.server.gate.wait(1)
            self.send(200, b"late")
        elif path == "/slow":
            assert self.server.gate.wait(60)
            self.send(200, b"late")
        else:
            self.send(*self.whole(path, body))

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = answer

    def whole(self, path, body):
        if path.startswith("/tickets") and self.command != "GET":
            return 201, json.dumps({"id": next(self.server.ids)}).encode(), JSON
        if path == "/oauth/fresh":
            return 200, json.dumps({"access_token": f"{TOKEN}{next(self.server.ids)}"}).encode(), JSON
        if path.startswith("/v1/"):
            return 200, json.dumps(model_reply(path, json.loads(body))).encode(), JSON
        return {
            "/tickets": (200, json.dumps({"count": len(self.server.posts())}).encode(), JSON),
            "/odd-json": (200, b'{ "b":1.50,\t"a" : [1e3, "\\u00e9"] }', JSON),
            "/zipped": (200, gzip.compress(b'{"zipped": true}', mtime=0), {**JSON, "Content-Encoding": "gzip"}),
            "/image": (200, bytes(range(256)), {"Content-Type": "image/png"}),
            "/moved": (302, b"", {"Location": "/odd-json"}),
            "/missing": (404, b"no such thing", {}),
            "/empty": (204, None, {}),
            "/large": (200, b"x" * ((10 << 20) + 1) if path == "/large" else b"", {}),
            "/visit": (200, b"hello", {"Set-Cookie": f"visit={COOKIE}; Path=/"}),
            "/oauth/token": (200, json.dumps({"access_token": TOKEN}).encode(), JSON),
        }.get(path, (200, json.dumps({"path": path, "size": len(body)}).encode(), JSON))

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def send(self, status, body, headers=None):
        self.send_response_only(status)
        for name, value in {**(headers or {}), **({} if body is None else {"Content-Length": len(body)})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if body and self.command != "HEAD":
            self.wfile.write(body)


class Shop(ThreadingHTTPServer):
    def __init__(self):
        _Handler.disable_nagle_algorithm = True
        super().__init__(("127.0.0.1", 0), _Handler)
        self.hits, self.headers, self.ids, self.gate = [], [], itertools.count(1), threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def take(self):
        """The method, the path and the body of each request since the last time."""
        taken, self.hits = self.hits, []
        return taken

    def posts(self):
        return [(path, body) for method, path, body in self.hits if method == "POST"]

    def handle_error(self, request, address):
        """A client may hang up."""

    def __exit__(self, *error):
        self.gate.set()
        self.shutdown()
        self.server_close()
