import gc
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser, call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

from dashboard.actions.errors import ActionError
from dashboard.management import COMMANDS
from dashboard.runtime.data_folder import create_folder

_MIGRATION_LOCK_ID = 0x7462_0004


class Refusal(Exception):
    """An expected failure. Its message is the one line that the command prints."""


class ThreadboardCommand(BaseCommand):
    requires_system_checks: list[str] = []
    needs_database = True
    creates_database = False
    """If False, a missing database is refused, so that a mistyped setting cannot pass for an empty installation."""
    migrates = True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.help = COMMANDS[subcommand]
        self.suppressed_base_arguments = {
            *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
        }
        return super().create_parser(prog_name, subcommand, **kwargs)

    def run_from_argv(self, argv: list[str]) -> None:
        try:
            super().run_from_argv(argv)
        except (Refusal, ActionError) as error:
            sys.exit(str(error))

    def execute(self, *args: Any, **options: Any) -> str | None:
        if not self.creates_database:
            _keep_journal_mode()
        if self.needs_database:
            try:
                self._prepare_database()
            except (DatabaseError, OSError) as error:
                cause = " ".join(str(error).split())
                raise Refusal(f"Cannot use the database {connection.settings_dict['NAME']}: {cause}") from error
        return super().execute(*args, **options)

    def _prepare_database(self) -> None:
        if self.creates_database:
            _migrate()
        elif missing := missing_database():
            raise Refusal(missing)
        elif self.migrates and has_pending_migrations():
            _migrate()

    def say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()


def missing_database() -> str:
    """What to tell the user if no Threadboard database is where the settings point, or empty. Creates nothing."""
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite":
        can_open, setting = Path(name).is_file(), "THREADBOARD_DATA_DIR and DATABASE_URL"
    else:
        own_postgres_connection().close()
        can_open, setting = True, "DATABASE_URL"
    if can_open and any(app == "store" for app, _ in MigrationRecorder(connection).applied_migrations()):
        return ""
    return f"There is no Threadboard database in {name}. Check {setting}, or create one with `threadboard serve`."


def _keep_journal_mode() -> None:
    """Switching to WAL would change a backup that is only being read. A live database stays in WAL mode by itself."""
    if connection.vendor == "sqlite":
        options = connection.settings_dict["OPTIONS"]
        options["init_command"] = options["init_command"].replace("PRAGMA journal_mode=WAL;", "")


def has_pending_migrations() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _migrate() -> None:
    with _migration_lock():
        if has_pending_migrations():
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
            gc.collect()  # Each migration leaves copies of the models, which a server would keep for good.


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        create_folder(settings.DATA_DIR)
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            yield
    else:
        with closing(own_postgres_connection()) as own:
            own.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK_ID])
            yield


def own_postgres_connection(**parameters: Any) -> Any:
    """A connection outside the pool, for advisory locks. Unlike the pool, it fails at once and says why."""
    import psycopg  # An optional dependency.

    with connection.wrap_database_errors:
        return psycopg.connect(**connection.get_connection_params() | parameters, autocommit=True)
