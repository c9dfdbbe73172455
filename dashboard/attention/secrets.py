"""Finds the credentials in sessions' new events."""

from collections.abc import Iterator

from dashboard.attention.findings import Finding
from dashboard.attention.reconciling import reconcile
from dashboard.runtime.urgency import giving_way
from dashboard.store import audit
from dashboard.store.attention import evidence
from dashboard.store.database.changes import Changes, changed_rows
from dashboard.store.database.prepared import Prepared, slots
from dashboard.store.database.transactions import writing
from dashboard.store.long_json import if_short, read_long
from dashboard.store.models import AttentionItem, AttentionKind, Event
from dashboard.store.purging.erasers import current_eraser, name_of
from dashboard.trace.decoding import decode
from dashboard.trace.events import Category
from dashboard.trace.secrets import Secret, find_secrets, secrets_in

MAX_EVENTS_PER_STEP = 200
MAX_ITEMS_PER_SESSION = 20
"""Of uncleared ones, so that a dump of passwords cannot flood the inbox."""

_HAS_TEXT = f"category || '' NOT IN ('{Category.SPAN.value}', '{Category.STATUS.value}')"
_EVENTS = Prepared(
    lambda: (
        Event.objects.filter(pk__in=slots("keys", "bigint"))
        .order_by("pk")
        .values_list("session_id", "thread_id", "event_id", "position", "pk", if_short("raw"))
    )
)


def examine(changes: Changes, oldest: int, now: int) -> Iterator[None]:
    """Raises the items. It yields between steps."""
    is_new = f"{_HAS_TEXT} AND NOT is_copy AND position + 0 >= %s"
    keys = sorted(key for (key,) in changed_rows(Event, changes, ["id"], is_new, oldest))
    for start in range(0, len(keys), MAX_EVENTS_PER_STEP):
        if start:
            yield
        events = _EVENTS.rows(keys=keys[start : start + MAX_EVENTS_PER_STEP])
        for session_id, thread_id, event_id, position, pk, short_raw in giving_way(events):
            if secrets := _secrets_of(short_raw or read_long(Event, pk, "raw")):
                _raise(secrets, session_id, thread_id, event_id, min(position, now))


def _secrets_of(raw: str) -> list[Secret]:
    """One search of the stored text rules out most events, unless they have several text blocks."""
    return secrets_in(decode(raw)) if raw.count('"text":') > 1 or find_secrets(raw) else []


def _raise(secrets: list[Secret], session_id: str, thread_id: str, event_id: str, stamp: int) -> None:
    uncleared = AttentionItem.objects.uncleared().filter(session_id=session_id, kind=AttentionKind.SECRET)
    raised = set(uncleared.values_list("cause", flat=True))
    new = {name: secret for secret in secrets if (name := name_of(secret)) not in raised}
    for name, secret in list(new.items())[: max(0, MAX_ITEMS_PER_SESSION - len(raised))]:
        summary = f"A credential ({secret.kind}) appeared in the session. Replace it, and have it purged."
        finding = Finding(AttentionKind.SECRET, session_id, name, summary, stamp, name, thread_id, event_id)
        with writing():
            evidence.lock_session(session_id)  # Before the audit's lock, as everywhere.
            with audit.exclusively():  # Or a purge that starts now would leave the item open.
                if not ((purged := current_eraser()) and purged.knows(secret)):
                    reconcile([finding], ())
