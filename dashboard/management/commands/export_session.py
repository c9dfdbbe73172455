import sys
from typing import Any

from django.core.management import CommandParser

from dashboard.management.base import Refusal, ThreadboardCommand
from dashboard.store.archive import export, retention
from dashboard.store.archive import markdown as report
from dashboard.store.models import Session
from dashboard.trace.fields import storable


class Command(ThreadboardCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("session_id", metavar="ID", type=storable)
        parser.add_argument("--markdown", action="store_true", help="for reading; only JSON can be imported again")

    def handle(self, *, session_id: str, markdown: bool, **_options: Any) -> None:
        with export.read_snapshot():
            session = Session.objects.filter(pk=session_id).first()
            if session is None or retention.is_incomplete(session_id):
                raise Refusal(f"There is no session {session_id!r}.")
            pieces = report.as_markdown(session) if markdown else export.as_json(session)
            try:
                with open(sys.stdout.fileno(), "wb", closefd=False) as output:
                    output.writelines(piece.encode() for piece in pieces)
            except OSError as error:
                raise Refusal(f"The export was cut short: {error.strerror}.") from None
