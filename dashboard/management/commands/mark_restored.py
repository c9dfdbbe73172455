from typing import Any

from dashboard.actions import restores
from dashboard.actions.access import people
from dashboard.management.base import ThreadboardCommand


class Command(ThreadboardCommand):
    def handle(self, **_options: Any) -> None:
        restores.record_restore(people.COMMAND_LINE)
        self.say("All logins have ended. Allow rules and API tokens are suspended until an admin reviews them.")
