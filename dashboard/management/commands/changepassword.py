import sys
from typing import Any

from django.core.management import CommandParser

from dashboard.actions.access import people
from dashboard.management.base import ThreadboardCommand
from dashboard.management.passwords import read_password


class Command(ThreadboardCommand):
    """Replaces Django's, which would leave no audit entry and lift no lockout."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *, name: str, **_options: Any) -> None:
        people.set_password(people.COMMAND_LINE, name, read_password(from_stdin=not sys.stdin.isatty()))
        self.say(f"Set the password of {name}.")
