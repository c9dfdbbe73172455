import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandParser
from django.db import connection
from django.utils import timezone

from dashboard.management.base import Refusal, ThreadboardCommand
from dashboard.store.database import backups


class Command(ThreadboardCommand):
    migrates = False  # A backup made before an upgrade must open in the old version.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", nargs="?", type=Path, help="a new file, or a folder (default: the data folder)")

    def execute(self, *args: Any, **options: Any) -> str | None:
        if connection.vendor != "sqlite":
            raise Refusal("This command copies SQLite only. Back up Postgres with pg_dump.")
        return super().execute(*args, **options)

    def handle(self, *, path: Path | None, **_options: Any) -> None:
        path = path or settings.DATA_DIR
        try:
            if path.is_dir():
                path /= f"threadboard-{timezone.now():%Y%m%d-%H%M%S}.sqlite3"
            path.touch(0o600, exist_ok=False)
        except FileExistsError:
            raise Refusal(f"{path} exists, and a backup never overwrites. Name a new file.") from None
        except OSError as error:
            raise Refusal(f"Cannot write {path}: {error.strerror}.") from None
        try:
            _copy_to(path)
        except BaseException as error:
            path.unlink()
            if isinstance(error, sqlite3.Error):
                raise Refusal(f"Cannot back up to {path}: {error}.") from None
            raise
        self.say(str(path))


def _copy_to(path: Path) -> None:
    connection.ensure_connection()
    with closing(sqlite3.connect(path.absolute())) as copy:
        # In one step, which reads one snapshot and stops no writer. A copy in steps starts again at each write.
        connection.connection.backup(copy)
        copy.execute("PRAGMA journal_mode=DELETE")  # So that it is one file, also on read-only storage.
        backups.mark(copy)
        (verdict,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise sqlite3.DatabaseError(f"the copy failed its check ({' '.join(verdict.split())})")
