"""Serves a simulator on the loopback interface."""

import asyncio
import contextlib
import signal
import socket
import threading
from pathlib import Path
from typing import Self

import uvicorn

from dashboard.simulator.simulator import Simulator

HOST = "127.0.0.1"


class SimulatorServer:
    """Runs uvicorn in a background thread. After `stop`, `start` serves on the same port again."""

    def __init__(self, simulator: Simulator, port: int = 0) -> None:
        self.simulator = simulator
        self.port = port
        self._running: tuple[uvicorn.Server, asyncio.AbstractEventLoop, threading.Thread] | None = None

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def start(self) -> Self:
        if self._running:
            return self
        # Listening here lets clients connect as soon as we return, and raises in the caller if the port is taken.
        listener = socket.create_server((HOST, self.port), backlog=2048)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        config = uvicorn.Config(
            self.simulator.app, lifespan="off", ws="none", log_config=None, access_log=False, timeout_keep_alive=120
        )
        server, loop = uvicorn.Server(config), (config.get_loop_factory() or asyncio.new_event_loop)()

        def run() -> None:
            with listener, asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(server.serve([listener]))

        thread = threading.Thread(target=run, name="simulator-server", daemon=True)
        self._running = server, loop, thread
        self.simulator.resume()
        thread.start()
        return self

    def stop(self) -> None:
        if not self._running:
            return
        (server, loop, thread), self._running = self._running, None

        async def drop_connections() -> None:
            server.should_exit = server.force_exit = True
            # Clients reconnect until the listener closes, and streams would otherwise hold the server open.
            while True:
                for connection in list(server.server_state.connections):
                    connection.transport.abort()
                await asyncio.sleep(0.01)

        asyncio.run_coroutine_threadsafe(drop_connections(), loop)
        thread.join()
        self.simulator.pause()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()


def serve(
    port: int = 0,
    dialect: str = "current",
    demo: bool = False,
    pace: float = 1.0,
    state_file: Path | str | None = None,
    webhooks: tuple[str, str] | None = None,
) -> None:
    """Print the URL, then serve, to any API key, until interrupted or terminated."""
    simulator = Simulator(dialect, api_key=None, pace=pace, state_file=state_file)
    if demo:
        simulator.start_demo()
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    sending = simulator.sending_webhooks(*webhooks) if webhooks else contextlib.nullcontext()
    with contextlib.suppress(KeyboardInterrupt), sending, SimulatorServer(simulator, port) as server:
        print(f"Simulator ({dialect} dialect, any API key) at {server.url}", flush=True)
        threading.Event().wait()
