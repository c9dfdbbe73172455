"""Proxies on loopback. Each leads to one port of this machine, whatever host it is asked for."""

import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def listening(handle):
    """Yields the port on which `handle` gets each connection."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                handle(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def relay(client, port, first=b"", rewrite_reply=lambda data: data):
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(first)
        while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
            server.sendall(data) if source is client else client.sendall(rewrite_reply(data))


def tls_front(port, context):
    def handle(client):
        with context.wrap_socket(client, server_side=True) as secured:
            relay(secured, port)

    return listening(handle)


def connect_proxy(port, login=b""):
    def handle(client):
        request = client.recv(65536)
        if not request.startswith(b"CONNECT ") or login not in request:
            return client.sendall(b"HTTP/1.1 407 Who are you\r\ncontent-length: 0\r\n\r\n")
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        relay(client, port)

    return listening(handle)


def socks_proxy(port):
    def handle(client):
        for reply in (b"\x05\x00", b"\x05\x00\x00\x01" + bytes(6)):
            client.recv(512)
            client.sendall(reply)
        relay(client, port)

    return listening(handle)


def answering(status):
    """Passes nothing on, as a proxy that blocks a site or wants a login."""

    def handle(client):
        client.recv(65536)
        client.sendall(b"HTTP/1.1 %d No\r\ncontent-length: 11\r\nconnection: close\r\n\r\n<p>Stop</p>" % status)

    return listening(handle)


def strict_reverse_proxy(port):
    """Passes no WebSockets on, as nginx by default, and sets `Referrer-Policy: no-referrer`."""

    def handle(client):
        request = re.sub(rb"(?im)^(upgrade|connection):.*\n", b"", client.recv(65536))
        request = request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
        relay(client, port, request, lambda data: re.sub(rb"(?i)(referrer-policy: )[\w-]+", rb"\1no-referrer", data))

    return listening(handle)
