from typing import Any

from django.core.management import CommandParser

from dashboard.actions import people
from dashboard.management.base import ThreadboardCommand


class Command(ThreadboardCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="the person whose role the token acts with")

    def handle(self, *, name: str, **_options: Any) -> None:
        self.say(people.add_token(people.COMMAND_LINE, name))
