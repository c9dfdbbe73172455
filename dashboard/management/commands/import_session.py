import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from dashboard.actions import imports, people
from dashboard.actions.errors import ActionError
from dashboard.management.base import ThreadboardCommand
from dashboard.store import search


class Command(ThreadboardCommand):
    creates_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "files", nargs="+", type=Path, metavar="FILE", help="an export, or events as an array, pages or JSON Lines"
        )

    def handle(self, *, files: list[Path], **_options: Any) -> None:
        stored = [self._import(path) for path in files]
        while any(stored) and search.index_some():
            pass
        if not all(stored):
            sys.exit(1)

    def _import(self, path: Path) -> bool:
        """Standard output has the ids alone, for scripts."""
        try:
            if path.stat().st_size > imports.MAX_FILE_BYTES:
                raise imports.too_large(imports.MAX_FILE_BYTES)
            with path.open("rb") as file:
                imported = imports.import_file(people.COMMAND_LINE, path.name, file)
        except OSError as error:
            self.stderr.write(f"{path}: Refused. {error.strerror}.", str)
        except ActionError as refusal:
            self.stderr.write(f"{path}: Refused. {refusal}", str)
        else:
            self.stderr.write(f"{path}: {imported.summary}", str)
            self.say(imported.session_id)
            return True
        return False
