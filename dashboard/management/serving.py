"""Runs the web server."""

import os
import signal
import socket
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable

import uvicorn
from django.conf import settings
from django.db import connections
from django.urls import get_resolver

from dashboard import asgi
from dashboard.management.base import Refusal
from dashboard.management.open_files import fit_streams_to_open_files, raise_open_file_limit
from dashboard.management.startup_locks import StartupLocks
from dashboard.management.tuning import tune_interpreter
from dashboard.runtime.environment import bracketed
from dashboard.web.live.consumer import MAX_SUBSCRIPTION_LENGTH

_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def port_number(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise ArgumentTypeError("must be a number from 0 to 65535")
    return int(text)


def add_address_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=port_number, default=8000, help="0 picks a free one (default: %(default)s)")


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, socket.AF_INET6 if ":" in host else socket.AF_INET)[0]
        listener = socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError):
        raise Refusal(f"Cannot listen on {host!r}: there is no such host.") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise Refusal(f"Cannot listen on {host} port {port}: {cause}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def allow_host(listener: socket.socket) -> list[str]:
    """Adds the listening address to ALLOWED_HOSTS. Returns the start-up lines that tell people the address."""
    settings.ALLOWED_HOSTS.append(_local_host(listener))
    settings.SERVED_URL = _local_url(listener)
    lines = [f"Threadboard is listening on {_local_url(listener)}"]
    if settings.THREADBOARD_URL:
        lines.append(f"Its public address is {settings.THREADBOARD_URL}")
    elif listener.getsockname()[0] in _LOOPBACK_OF_WILDCARD:
        lines.append("To reach it from another machine, set THREADBOARD_URL to the address that people will use.")
    return lines


def link(listener: socket.socket, path: str) -> str:
    return (settings.THREADBOARD_URL or _local_url(listener)) + path


def _local_host(listener: socket.socket) -> str:
    host = listener.getsockname()[0]
    return bracketed(_LOOPBACK_OF_WILDCARD.get(host, host))


def _local_url(listener: socket.socket) -> str:
    return f"http://{_local_host(listener)}:{listener.getsockname()[1]}"


def serve(listener: socket.socket, locks: StartupLocks, *, follow: bool, on_ready: Callable[[], None]) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    config = uvicorn.Config(
        asgi.build(follow=follow),
        lifespan="on",
        ws_max_size=MAX_SUBSCRIPTION_LENGTH,
        ws_per_message_deflate=False,
        log_config=None,
        access_log=False,  # It would record the secret sign-in links.
        server_header=False,
        forwarded_allow_ips=settings.FORWARDED_ALLOW_IPS,
        timeout_graceful_shutdown=3,
    )
    server = _Server(config, locks, on_ready)
    # uvicorn raises the signal again once it has stopped, which by default would skip our callers' clean-up.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, server.handle_exit)
    connections.close_all()
    str(settings.SECRET_KEY)  # Reads or creates it now, and not during the first request.
    get_resolver().reverse_dict  # noqa: B018 - imports every page now, and not during the first request
    if follow:
        fit_streams_to_open_files()
    else:
        raise_open_file_limit()
    tune_interpreter()
    server.run([listener])
    if not server.started:
        raise Refusal("The server could not start; the log above says why.")


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, locks: StartupLocks, on_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._locks = locks
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._on_ready()

    async def main_loop(self) -> None:
        async with self._locks.renewing(stop=self._stop):
            await super().main_loop()

    def _stop(self) -> None:
        self.should_exit = True
