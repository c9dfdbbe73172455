import time
from typing import Any

from django.template.defaultfilters import pluralize

from dashboard.derived.service import Deriver
from dashboard.management.base import Refusal, ThreadboardCommand
from dashboard.store import search
from dashboard.store.calls import progress
from dashboard.store.database.checkpoints import checkpoint_log


class Command(ThreadboardCommand):
    def handle(self, **_options: Any) -> None:
        search.reindex()  # In a transaction of its own: on Postgres it takes long, and the next locks every session.
        sessions = progress.ask_for_rebuild()
        counted = f"{sessions:,} session{pluralize(sessions)}"
        self.say(f"Rebuilding {counted}. If this is stopped, the server does the rest.")
        deriver = Deriver()
        for step in (deriver.step, search.index_some):
            began = time.monotonic()
            while step():
                checkpoint_log()  # With no server running, nothing else keeps SQLite's log from growing.
                time.sleep(time.monotonic() - began)  # Leaves the write lock to a server for half of the time.
                began = time.monotonic()
        if deriver.failed:
            failed = ", ".join(sorted(deriver.failed))
            raise Refusal(f"These sessions could not be rebuilt, and the log says why: {failed}")
        self.say(f"Rebuilt {counted}.")
