"""Chooses audit entries, in the same way for the page, the exports and the JSON API."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from dashboard.store.days import Days
from dashboard.store.models import AuditEntry
from dashboard.trace.fields import label

Entries = QuerySet[AuditEntry, AuditEntry]

_STEPS = ("request.decided", "request.ran")
_MAX_BATCH_BYTES = 8 * 1024 * 1024


def matching(days: Days, *, action: str = "", actor: str = "", **columns: str | None) -> Entries:
    """`action` may name a whole family. A blank value matches every entry."""
    texts = {"actor_name__iexact": actor, **columns}
    wanted = Q(**{lookup: text for lookup, text in texts.items() if text})
    if action:
        wanted &= Q(action=action) if "." in action else Q(action__startswith=f"{action}.")
    return AuditEntry.objects.filter(wanted, days.condition("at"))


def with_previous_hash(entries: Entries) -> Entries:
    """Adds `previous_hash`, so that an entry can be verified though a filter has left out the one before it."""
    previous = AuditEntry.objects.filter(number=OuterRef("number") - 1)
    return entries.annotate(previous_hash=Subquery(previous.values("hash")))


def without_steps(entries: Entries) -> Entries:
    """Leaves out a decision's first and last entry, where its outcome is among the entries too."""
    outcomes = entries.filter(session_id=OuterRef("session_id"), call_id=OuterRef("call_id")).exclude(action__in=_STEPS)
    return entries.filter(
        ~Q(action__in=_STEPS)
        | Q(~Exists(outcomes.filter(number__gt=OuterRef("number"))), action="request.decided")
        | Q(~Exists(outcomes.filter(number__lt=OuterRef("number"))), action="request.ran")
    )


def of_same_calls(entries: Collection[AuditEntry]) -> Entries:
    return AuditEntry.objects.exclude(call_id="").filter(
        session_id__in={entry.session_id for entry in entries},
        call_id__in={entry.call_id for entry in entries},
    )


def batch(entries: Entries, limit: int) -> tuple[list[AuditEntry], bool]:
    """The first entries, fewer if they are large, and whether more follow."""
    taken: list[AuditEntry] = []
    size = 0
    for entry in entries[: limit + 1].iterator(chunk_size=8):
        if len(taken) == limit or size >= _MAX_BATCH_BYTES:
            return taken, True
        taken.append(entry)
        size += len(entry.raw_details)
    return taken, False


def actions() -> list[str]:
    return list(AuditEntry.objects.order_by("action").values_list("action", flat=True).distinct())


def runs(entries: Collection[AuditEntry]) -> dict[tuple[str, str], str]:
    """How the tool then ran, by session and call. The result mostly comes after the answer, in an entry of its own."""
    ran = of_same_calls(entries).filter(action="request.ran")
    return {(entry.session_id, entry.call_id): label(entry.details.get("ran")) for entry in ran}
