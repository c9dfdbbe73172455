from typing import Any

from django.core.management import CommandParser

from dashboard.actions import restores
from dashboard.actions.access import people
from dashboard.actions.remote.gateway import has_key
from dashboard.management import serving
from dashboard.management.base import ThreadboardCommand
from dashboard.management.startup_locks import startup_locks
from dashboard.web.people import sign_in


class Command(ThreadboardCommand):
    creates_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        serving.add_address_arguments(parser)
        parser.add_argument("--no-follow", action="store_true", help="leave following to another process")

    def handle(self, *, host: str, port: int, no_follow: bool, **_options: Any) -> None:
        follow = has_key() and not no_follow
        with serving.listen(host, port) as listener, startup_locks(serves=True, follows=follow) as locks:
            restores.notice_restore()
            lines = serving.allow_host(listener)
            if not (follow or no_follow):
                lines.append("No API key is set, so it serves stored history only. Set ANTHROPIC_API_KEY to follow.")
            if not people.admin_exists():
                lines.append(
                    f"Create the first admin (this link works once): {serving.link(listener, sign_in.setup_path())}"
                )
            serving.serve(listener, locks, follow=follow, on_ready=lambda: self.say("\n".join(lines)))
