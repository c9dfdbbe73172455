from typing import Any

from django.conf import settings
from django.template.defaultfilters import pluralize

from dashboard.management.base import Refusal, ThreadboardCommand
from dashboard.store import search
from dashboard.store.archive import retention
from dashboard.store.database.checkpoints import checkpoint_log
from dashboard.store.sync import workspace


class Command(ThreadboardCommand):
    def handle(self, **_options: Any) -> None:
        if mismatch := workspace.mismatch():
            raise Refusal(f"Nothing was removed. {mismatch.problem}")
        batches = []
        for batch in iter(retention.prune_batch, None):
            batches.append(batch)
            checkpoint_log()  # With no server running, nothing else keeps SQLite's log from growing.
        while batches and search.index_some():  # It also clears the removed words from the index.
            checkpoint_log()
        if not settings.THREADBOARD_RETENTION_DAYS:
            self.say("Retention is off. Set THREADBOARD_RETENTION_DAYS to remove old sessions.")
        if batches or settings.THREADBOARD_RETENTION_DAYS:
            sessions, events = sum(batch[0] for batch in batches), sum(batch[1] for batch in batches)
            self.say(f"Removed {sessions:,} session{pluralize(sessions)} and {events:,} event{pluralize(events)}.")
