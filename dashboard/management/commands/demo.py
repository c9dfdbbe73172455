import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from dashboard.actions import restores
from dashboard.actions.access import people
from dashboard.management import serving
from dashboard.management.base import Refusal, ThreadboardCommand
from dashboard.management.startup_locks import startup_locks
from dashboard.simulator import Simulator, SimulatorServer
from dashboard.web.people import sign_in


class Command(ThreadboardCommand):
    creates_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        serving.add_address_arguments(parser)

    def handle(self, *, host: str, port: int, **_options: Any) -> None:
        if not settings.THREADBOARD_DEMO:
            raise Refusal("Start the demo with `threadboard demo`, which gives it a data folder of its own.")
        with (
            serving.listen(host, port) as listener,
            startup_locks(serves=True, follows=True) as locks,
            _simulated_api(),
        ):
            restores.notice_restore()
            people.ensure_demo_admin()
            lines = serving.allow_host(listener)
            lines.append(f"The sessions are simulated, and kept in {settings.DATA_DIR}")
            lines.append(f"Open the demo: {serving.link(listener, sign_in.demo_path())}")
            serving.serve(listener, locks, follow=True, on_ready=lambda: self.say("\n".join(lines)))


@contextmanager
def _simulated_api() -> Iterator[None]:
    key = secrets.token_urlsafe()
    dialect = "preview" if settings.THREADBOARD_DIALECT == "preview" else "current"
    simulator = Simulator(dialect=dialect, api_key=key, state_file=settings.DATA_DIR / "simulator.sqlite3")
    simulator.start_demo()
    server = SimulatorServer(simulator, port=0)
    server.start()
    settings.ANTHROPIC_BASE_URL, settings.ANTHROPIC_API_KEY = server.url, key
    try:
        yield
    finally:
        server.stop()
