from typing import Any

from django.core.management import CommandParser

from dashboard.actions.access import links
from dashboard.management.base import ThreadboardCommand
from dashboard.web.people.sign_in import link_address


class Command(ThreadboardCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *, name: str, **_options: Any) -> None:
        self.say(link_address(links.add_sign_in_link(name)))
