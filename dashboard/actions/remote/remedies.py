"""Steers the sessions of several attention items at once, and reports on each. `key` is as in `writes.send_once`."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from django.utils import timezone

from dashboard.actions import attention
from dashboard.actions.errors import ActionError, Conflict
from dashboard.actions.permissions import Permission, require
from dashboard.actions.remote import steering, writes
from dashboard.store.attention.queries import with_sessions
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import writing
from dashboard.store.models import AttentionItem, AttentionKind, Session, Submission
from dashboard.trace.dialect import Dialect
from dashboard.trace.fields import dollars
from dashboard.trace.status import AT_WORK, State
from dashboard.trace.steering import RUNS_GO_ON, SteeringState

MAX_SECONDS = 30
"""No further request starts after this long, so that the report comes before the browser gives up."""
MAX_UNCONFIRMED = timedelta(minutes=1)
"""How long a retry that may have arrived blocks another. By then the log should have shown it."""
RETRY_SESSION = "Your last turn ended with an error. Try again, and continue where you left off."
RETRY_SUBAGENT = "The subagent in thread {} failed. If its task is still not done, delegate it again."

_INTERRUPTIBLE = {
    AttentionKind.REPEATING,
    AttentionKind.SILENT,
    AttentionKind.SPENDING,
    AttentionKind.BLOCKED,
    AttentionKind.UNASKED,
}


@dataclass
class Report:
    done: int = 0
    failed: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The names of the sessions, by what went wrong."""


def can_interrupt(item: AttentionItem) -> bool:
    state = _state(item)
    return bool(state and item.kind in _INTERRUPTIBLE and state.state in AT_WORK)


def can_retry(item: AttentionItem) -> bool:
    state = _state(item)
    return bool(state and item.kind == AttentionKind.FAILED and (item.thread_id or state.state == State.FAILED))


def can_change_budget(item: AttentionItem) -> bool:
    state = _state(item)
    return bool(state and item.kind in (AttentionKind.SPENDING, AttentionKind.OUT_OF_BUDGET) and state.has_budget)


def thread_to_interrupt(item: AttentionItem, dialect: Dialect) -> str:
    """Empty for the whole session."""
    return item.thread_id if item.kind == AttentionKind.REPEATING and dialect is not Dialect.PREVIEW else ""


def interrupt(actor: Actor, item_ids: Collection[int], *, key: str) -> Report:
    require(actor, Permission.STEER)
    dialect = writes.dialect()

    def send(item: AttentionItem, session: Session) -> None:
        if not can_interrupt(item):
            raise Conflict("It is no longer running.")
        thread_id = thread_to_interrupt(item, dialect)
        if steering.interrupt(actor, session.id, thread_id, key=key) and not thread_id:
            raise Conflict(f"Interrupted only in part. {RUNS_GO_ON}")

    return _each(item_ids, send, thread_of=lambda item: thread_to_interrupt(item, dialect))


def retry(actor: Actor, item_ids: Collection[int], *, key: str) -> Report:
    """The API has no retry, so this asks the coordinator in a message."""
    require(actor, Permission.STEER)

    def send(item: AttentionItem, session: Session) -> None:
        if not can_retry(item):
            raise Conflict("It has gone on, or has ended.")
        text = RETRY_SUBAGENT.format(item.thread_id) if item.thread_id else RETRY_SESSION
        with _claiming_retry(actor, item):
            steering.send_message(actor, session.id, text, key=key)
        if item.thread_id:  # The task may go to a new thread, and then nothing would clear this item.
            attention.acknowledge(actor, [item.pk], "Asked the coordinator to retry.")

    return _each(item_ids, send, thread_of=lambda item: item.thread_id)


def raise_budget(actor: Actor, item_ids: Collection[int], cents: int | None, *, key: str) -> Report:
    """None removes the budget."""
    require(actor, Permission.STEER)
    if cents is not None:
        steering.check_budget(cents)

    def send(_item: AttentionItem, session: Session) -> None:
        if cents is not None and session.budget_cents is not None and cents <= session.budget_cents:
            raise Conflict(f"Its budget is already {dollars(session.budget_cents)}.")
        steering.change_budget(actor, session.id, cents, key=key)

    return _each(item_ids, send)


@contextmanager
def _claiming_retry(actor: Actor, item: AttentionItem) -> Iterator[None]:
    """Lets one retry go out for an episode. The item stays open until the log shows it, and each press has a new key.

    The other remedies need no claim: a budget is a total, and an interrupt may be needed again.
    """
    name = f"retry {item.pk}"
    claim = Submission.objects.filter(key=name)
    unconfirmed, sent = (json.dumps({"by": actor.name, "is_sent": is_sent}) for is_sent in (False, True))
    with writing():
        first, is_first = Submission.objects.select_for_update().get_or_create(
            key=name, defaults={"raw_reply": unconfirmed}
        )
        if not is_first:
            earlier = json.loads(first.raw_reply)
            if earlier["is_sent"]:
                raise Conflict(f"{earlier['by']} has already asked for a retry.")
            if first.made_at > timezone.now() - MAX_UNCONFIRMED:
                raise Conflict(f"A retry by {earlier['by']} is not confirmed yet. Wait a minute.")
            claim.update(raw_reply=unconfirmed, made_at=timezone.now())
    try:
        yield
    except ActionError as error:
        if not (isinstance(error, writes.WriteFailed) and error.may_have_happened):
            with writing():
                claim.delete()
        raise
    with writing():
        claim.update(raw_reply=sent)


def _state(item: AttentionItem) -> SteeringState | None:
    """None if nothing can be sent to its session."""
    if not (session := item.session):
        return None
    has_budget = session.budget_cents is not None
    state = SteeringState(session.state, session.status, imported=session.imported, has_budget=has_budget)
    return None if state.why_closed else state


def _each(
    item_ids: Collection[int],
    send: Callable[[AttentionItem, Session], None],
    thread_of: Callable[[AttentionItem], str] = lambda _item: "",
) -> Report:
    """Sends once for each session or thread, however many of the items are about it."""
    items = with_sessions().filter(pk__in=item_ids, cleared_at=None, acknowledged_at=None).order_by("since", "pk")
    targets = {(item.session, thread_of(item)): item for item in items if item.session}
    if not targets:
        raise Conflict("This no longer needs attention, so nothing was sent.")
    report, give_up_at = Report(), time.monotonic() + MAX_SECONDS
    for (session, _), item in targets.items():
        try:
            if time.monotonic() > give_up_at:
                raise Conflict("Time ran out before its turn. Press again.")
            send(item, session)
            report.done += 1
        except ActionError as error:
            report.failed[str(error)].append(session.name)
    return report
