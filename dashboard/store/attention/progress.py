"""How far detection has got in each session, so that a restart neither misses events nor reads them all again."""

import json
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from django.db.models import F

from dashboard.store.database.prepared import Prepared, insert, slots
from dashboard.store.database.transactions import writing
from dashboard.store.models import AttentionProgress, AttentionSettings, Session

MAX_UNEXAMINED = 1_000

Progress = tuple[str, int, list[tuple[int, int]]]
"""A session's id, its change number, and samples of its cost."""

_STORED = Prepared(
    lambda: AttentionProgress.objects.filter(pk__in=slots("ids")).values_list("session_id", "change", "raw_costs")
)
# In the order in which ingest locks sessions, since each new row's foreign key locks its session too.
_EXISTING = Prepared(lambda: Session.objects.filter(pk__in=slots("ids")).order_by("pk").values_list("pk"))


def start_watching() -> AttentionSettings:
    """The first call ever fixes `watching_since`."""
    with writing():
        return AttentionSettings.objects.get_or_create(pk=1)[0]


def unexamined(active_since: datetime) -> list[str]:
    """Sessions that changed while nobody examined them, such as those whose history was read after downtime."""
    sessions = Session.objects.filter(active_at__gte=active_since, imported=False, follower="")
    behind = sessions.exclude(attention_progress__change=F("change")).order_by("-active_at")
    return list(behind.values_list("pk", flat=True)[:MAX_UNEXAMINED])


def load(session_ids: Collection[str]) -> Iterator[Progress]:
    for session_id, change, raw_costs in _STORED.rows(ids=session_ids):
        yield session_id, change, [(stamp, cents) for stamp, cents in json.loads(raw_costs)]


def save(progress: Sequence[Progress]) -> None:
    if not progress:
        return
    with writing():
        AttentionSettings.objects.select_for_update().get_or_create(pk=1)  # Followers save in turn.
        rows = {
            key: {"session_id": key, "change": change, "raw_costs": json.dumps(costs)}
            for key, change, costs in progress
        }
        existing = [session_id for (session_id,) in _EXISTING.rows(ids=rows)]
        AttentionProgress.objects.filter(pk__in=existing).delete()
        insert(AttentionProgress, (rows[session_id] for session_id in existing))
