from typing import Any

from django.conf import settings
from django.template.defaultfilters import pluralize

from dashboard.management.base import ThreadboardCommand
from dashboard.store import retention, search


class Command(ThreadboardCommand):
    def handle(self, **_options: Any) -> None:
        batches = list(iter(retention.prune_batch, None))
        while batches and search.index_some():  # It also clears the removed words from the index.
            pass
        if not settings.THREADBOARD_RETENTION_DAYS:
            self.say("Retention is off. Set THREADBOARD_RETENTION_DAYS to remove old sessions.")
        if batches or settings.THREADBOARD_RETENTION_DAYS:
            sessions, events = sum(batch[0] for batch in batches), sum(batch[1] for batch in batches)
            self.say(f"Removed {sessions:,} session{pluralize(sessions)} and {events:,} event{pluralize(events)}.")
