"""Interrupts each turn of a frozen session, once.

Every follower may try the same interrupt. Its key comes from the database, so `send_once` lets only one through.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

from asgiref.sync import sync_to_async
from django.db import connection
from django.db.models import F
from django.utils import timezone

from dashboard.actions.errors import ActionError
from dashboard.actions.remote import steering
from dashboard.runtime import bus
from dashboard.runtime.tasks import Jobs
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import DatabaseThread, announce, writing
from dashboard.store.models import FreezeInterrupt, Session
from dashboard.store.sessions.freezes import Freezes
from dashboard.trace.events import PRIMARY, QUEUED

FREEZE = Actor("system", "a freeze")

MAX_AT_ONCE = 8
FIRST_RETRY = timedelta(seconds=3)
"""Long enough for the log to show an interrupt whose reply was lost."""
MAX_RETRY = timedelta(seconds=30)
_PAUSE_SECONDS = 0.25


async def interrupt_frozen_sessions(database: DatabaseThread) -> None:
    senders = ThreadPoolExecutor(MAX_AT_ONCE, "freeze")
    send = sync_to_async(_send_and_disconnect, thread_sensitive=False, executor=senders)
    try:
        async with Jobs() as jobs:
            with bus.wakeup_on(bus.WORK) as wakeup:
                while True:
                    jobs.pop_finished()
                    for interrupt in await database.run(due_interrupts):
                        jobs.ensure(interrupt.pk, partial(send, interrupt))
                    await asyncio.sleep(_PAUSE_SECONDS)
                    await wakeup.wait(1)
    finally:
        senders.shutdown(wait=False, cancel_futures=True)


def due_interrupts() -> list[FreezeInterrupt]:
    freezes = Freezes()
    if not freezes.all:
        return []
    at_work = freezes.to_interrupt
    if (stopped := FreezeInterrupt.objects.filter(has_stopped=False).exclude(session__in=at_work)).exists():
        with writing():
            stopped.update(has_stopped=True)
    interrupts = [_of_current_turn(session) for session in at_work.select_related("freeze_interrupt").defer("raw")]
    return [each for each in interrupts if each and not each.is_sent and each.retry_at <= timezone.now()]


def send(interrupt: FreezeInterrupt) -> None:
    unsent = FreezeInterrupt.objects.filter(pk=interrupt.pk, attempt=interrupt.attempt, is_sent=False)
    if not unsent.filter(session__in=Freezes().to_interrupt).exists():
        return  # It waited for a thread, and meanwhile was sent, the session stopped or the freeze was lifted.
    try:
        if not (interrupt.failures and _logged_at(interrupt)):
            steering.interrupt(FREEZE, interrupt.session_id, key=f"{interrupt.pk}-{interrupt.attempt}")
    except ActionError as error:
        retry_at = timezone.now() + min(FIRST_RETRY * (interrupt.failures + 1), MAX_RETRY)
        with writing():
            unsent.update(attempt=F("attempt") + 1, failures=F("failures") + 1, problem=str(error), retry_at=retry_at)
    else:
        with writing():
            unsent.update(is_sent=True, problem="")
    announce(bus.SYNC)


def _send_and_disconnect(interrupt: FreezeInterrupt) -> None:
    try:
        send(interrupt)
    finally:
        connection.close()


def _of_current_turn(session: Session) -> FreezeInterrupt | None:
    """The session is at work. Returns None if its freeze has just been lifted."""
    interrupt: FreezeInterrupt | None = getattr(session, "freeze_interrupt", None)
    if interrupt and not _has_new_turn(session, interrupt):
        return interrupt
    seen_stamp = max(session.status_stamp, session.newest_stamp)
    with writing():
        if interrupt is None:
            return FreezeInterrupt.objects.get_or_create(session=session, defaults={"seen_stamp": seen_stamp})[0]
        row = FreezeInterrupt.objects.filter(pk=interrupt.pk)
        row.filter(attempt=interrupt.attempt).update(
            attempt=F("attempt") + 1,
            seen_stamp=seen_stamp,
            is_sent=False,
            has_stopped=False,
            failures=0,
            problem="",
            retry_at=timezone.now(),
        )
        return row.first()


def _has_new_turn(session: Session, interrupt: FreezeInterrupt) -> bool:
    """A session can stop and wake between two looks, and a queued message can wake it with no idle event between."""
    if interrupt.has_stopped or interrupt.seen_stamp < session.rested_stamp < session.status_stamp:
        return True
    logged_at = interrupt.is_sent and _logged_at(interrupt)
    messages = session.events.filter(type="user.message", position__lt=QUEUED)
    return bool(logged_at) and messages.filter(position__gt=logged_at).exists()


def _logged_at(interrupt: FreezeInterrupt) -> int | None:
    """The position of an interrupt of the whole session in this turn, if the log has one."""
    events = interrupt.session.events.filter(thread_id=PRIMARY, position__gt=interrupt.seen_stamp)
    return events.filter(type="user.interrupt").order_by("position").values_list("position", flat=True).first()
