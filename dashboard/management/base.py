import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser, call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from dashboard.actions.errors import ActionError
from dashboard.management import COMMANDS

_MIGRATING = 0x7462_0004


class Refusal(Exception):
    """An expected failure. Its message is the one line that the command prints."""


class ThreadboardCommand(BaseCommand):
    requires_system_checks: list[str] = []
    needs_database = True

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
        if self.needs_database:
            _prepare_database()
        return super().execute(*args, **options)

    def say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()


def _prepare_database() -> None:
    try:
        with _one_migrator():
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    except (DatabaseError, OSError) as error:
        cause = " ".join(str(error).split())
        raise Refusal(f"Cannot use the database {connection.settings_dict['NAME']}: {cause}") from error


@contextmanager
def _one_migrator() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            yield
    else:
        with closing(own_postgres_connection()) as own:
            own.execute("SELECT pg_advisory_lock(%s)", [_MIGRATING])
            yield


def own_postgres_connection() -> Any:
    """Outside the pool, since a lock lasts as long as its connection. It also fails at once, and with the cause."""
    import psycopg  # An extra.

    with connection.wrap_database_errors:
        return psycopg.connect(**connection.get_connection_params(), autocommit=True)
