from typing import Any

from django.core.management import CommandParser

from dashboard.actions.access import people
from dashboard.management.base import ThreadboardCommand
from dashboard.store.models import Role


class Command(ThreadboardCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="the person whom the token acts as")
        parser.add_argument("--role", default="", choices=Role.values, help="the highest role that it acts with")
        parser.add_argument("--days", type=int, help="after how many days it expires")

    def handle(self, *, name: str, role: str, days: int | None, **_options: Any) -> None:
        self.say(people.add_token(people.COMMAND_LINE, name, role=role, days=days))
