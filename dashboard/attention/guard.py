"""Interrupts a repeating thread, or the session of an unasked call, if an admin has turned that on."""

import logging
from collections.abc import Iterator

from django.db.models import QuerySet
from django.utils import timezone

from dashboard.actions.errors import ActionError
from dashboard.actions.remote import steering
from dashboard.actions.remote.writes import NOT_SENT, WriteFailed
from dashboard.runtime import bus
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import announce, writing
from dashboard.store.models import AttentionItem, AttentionKind, AttentionSettings
from dashboard.trace.fields import to_stamp

logger = logging.getLogger(__name__)

GUARD = Actor("system", "the guard")
MAX_TRIES = 10


def interrupt_due() -> bool:
    """Returns whether an interrupt did not reach the API, and is to be tried again."""
    settings = AttentionSettings.get()
    due = [*(_repeating() if settings.guards_repeating else ()), *(_unasked() if settings.guards_unasked else ())]
    retries = [_interrupt(item) for item in due if item.guarded_at is None and item.guard_tries < MAX_TRIES]
    return any(retries)


def _open(kind: AttentionKind) -> QuerySet[AttentionItem]:
    return AttentionItem.objects.open(timezone.now()).filter(kind=kind)


def _repeating() -> QuerySet[AttentionItem]:
    """While a log is behind, its thread may have moved on."""
    return _open(AttentionKind.REPEATING).filter(session__behind_since=None)


def _unasked() -> Iterator[AttentionItem]:
    """Each session's first unasked call in the turn that is still going on. One interrupt ends that turn."""
    rested = dict(_open(AttentionKind.UNASKED).values_list("session_id", "session__rested_stamp"))
    items = AttentionItem.objects.filter(kind=AttentionKind.UNASKED, session__in=rested, session__behind_since=None)
    in_turn = (item for item in items.order_by("-pk") if to_stamp(item.since) > rested[item.session_id])
    first = {item.session_id: item.pk for item in in_turn}
    yield from _open(AttentionKind.UNASKED).filter(pk__in=first.values())


def _interrupt(item: AttentionItem) -> bool:
    """The key is the same in every process and after a restart, so only one request is sent for each try."""
    thread_id = item.thread_id if item.kind == AttentionKind.REPEATING else ""
    this_try = AttentionItem.objects.filter(pk=item.pk, guard_tries=item.guard_tries)
    key = f"{item.key}:{item.guard_tries}"
    try:
        steering.interrupt(GUARD, item.session_id or "", thread_id, key=key, reason=item.summary)
    except ActionError as error:
        logger.warning("The guard could not interrupt %s: %s", item.session_id, error)
        may_retry = isinstance(error, WriteFailed) and error.status in (NOT_SENT, 429)
        with writing():
            this_try.update(guard_tries=item.guard_tries + 1 if may_retry else MAX_TRIES)
        return may_retry
    with writing():
        this_try.filter(guarded_at=None).update(guarded_at=timezone.now())
        announce(bus.ATTENTION)
    return False
