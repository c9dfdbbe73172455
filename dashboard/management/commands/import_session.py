import sys
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.core.management import CommandParser

from dashboard.actions import imports
from dashboard.actions.access import people
from dashboard.management.base import ThreadboardCommand
from dashboard.store import search


class Command(ThreadboardCommand):
    creates_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "files",
            nargs="+",
            type=Path,
            metavar="FILE",
            help="an export, or events as JSON or a saved stream",
        )

    def handle(self, *, files: list[Path], **_options: Any) -> None:
        outcomes = imports.import_files(people.COMMAND_LINE, [(str(path), partial(_open, path)) for path in files])
        for outcome in outcomes:
            self.stderr.write(f"{outcome.name}: {'' if outcome.session_id else 'Refused. '}{outcome.summary}", str)
            if outcome.session_id:
                self.say(outcome.session_id)  # Standard output has the ids alone, for scripts.
        stored = [outcome.session_id for outcome in outcomes]
        while any(stored) and search.index_some():
            pass
        if not all(stored):
            sys.exit(1)


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")
