from typing import Any

from django.core.management import CommandParser

from dashboard.actions.access import links, people
from dashboard.management.base import ThreadboardCommand
from dashboard.management.passwords import read_password
from dashboard.store.models import Role
from dashboard.web.people.sign_in import link_address


class Command(ThreadboardCommand):
    creates_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", required=True, choices=Role.values)
        password = parser.add_mutually_exclusive_group()
        password.add_argument("--password-stdin", action="store_true", help="read the password from standard input")
        password.add_argument("--invite", action="store_true", help="print a link with which they choose a password")

    def handle(self, *, name: str, role: str, password_stdin: bool, invite: bool, **_options: Any) -> None:
        if invite:
            self.say(link_address(links.add_and_invite(people.COMMAND_LINE, name, role)))
            return
        user = people.add_user(people.COMMAND_LINE, name, role, read_password(from_stdin=password_stdin))
        self.say(f"Added {user.username} as {user.role}.")
