"""A webhook on loopback that keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cret-hook"


class Receiver(ThreadingHTTPServer):
    def __init__(self, status=200):
        """With no status, it never answers."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status = status
        self.received = []
        self.closing = threading.Event()
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}?rto=600"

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
        self.server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if not self.server.status:
            self.server.closing.wait()
            return
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass
