"""A webhook on loopback that keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

SECRET = "s3cret-hook"


class Receiver(ThreadingHTTPServer):
    def __init__(self, status=200, delay=0):
        """With no status, it never answers."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status = status
        self.delay = delay
        self.received = []
        self.paths = []
        self.closing = threading.Event()
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def naming(self, text):
        return [got for got in self.received if text in got["title"] + got["message"]]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.paths.append(self.path)
        self.server.received.append(json.loads(body) if body.startswith("{") else dict(parse_qsl(body)))
        if not self.server.status:
            self.server.closing.wait()
            return
        self.server.closing.wait(self.server.delay)
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(b"ok" if "/services/" in self.path else b'{"requestId": "1"}')  # As Slack and Opsgenie do.

    def log_message(self, *_):
        pass
