"""A service on loopback that takes webhooks, and checks them with the Standard Webhooks library."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

from tests.support.product import until

SECRET = "whsec_" + base64.b64encode(b"the signing key of the tests").decode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        event = Webhook(SECRET).verify(self.rfile.read(int(self.headers["content-length"])), dict(self.headers))
        status = self.server.status
        self.server.taken.append({**event, "id": self.headers["webhook-id"], "answered": status, "path": self.path})
        self.server.answers.wait()
        self.send_response(status)
        self.send_header("Location", "/moved")
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.taken = 204, []
        self.answers = threading.Event()  # clear it to keep the sender waiting
        self.answers.set()
        url = f"http://127.0.0.1:{self.server_port}/hook"
        self.settings = {"FORKPOINT_WEBHOOK_URL": url, "FORKPOINT_WEBHOOK_SECRET": SECRET}
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def deliveries(self, type, key, answered=204, count=1):
        """Waits for that many, about the run or approval with this id."""

        def matching():
            return [it for it in self.taken if (it["type"], it["data"]["id"], it["answered"]) == (type, key, answered)]

        until(lambda: len(matching()) >= count, f"{type} for {key}")
        return matching()
