from typing import Any

from django.core.management import CommandParser

from dashboard import simulator
from dashboard.management import serving
from dashboard.management.base import ThreadboardCommand


class Command(ThreadboardCommand):
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=serving.port_number, default=8001, help="(default: %(default)s)")
        parser.add_argument("--dialect", choices=("current", "preview"), default="current")

    def handle(self, *, port: int, dialect: str, **_options: Any) -> None:
        serving.listen("127.0.0.1", port).close()  # Refuses a taken port in one line.
        simulator.serve(port, dialect, demo=True)
