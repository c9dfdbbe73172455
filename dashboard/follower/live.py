"""Follows a session that is active, or may soon be: its primary log, its threads and their logs."""

import asyncio
import time
from functools import partial

from dashboard.follower import reading
from dashboard.follower.context import Context
from dashboard.follower.logs import LogFollower, Rank
from dashboard.follower.scheduler import StreamScheduler
from dashboard.runtime.bus import Wakeup
from dashboard.runtime.tasks import Jobs, keep_trying
from dashboard.store.models import Backlog
from dashboard.store.sync import progress
from dashboard.store.sync.plans import SessionPlan
from dashboard.trace.events import PRIMARY
from dashboard.trace.status import BUSY, State
from dashboard.upstream.budget import Priority
from dashboard.upstream.errors import ApiError

_THREAD_LIST_GAP = 1.5
_THREAD_LIST_INTERVAL = 60
_MAX_PAUSE_SECONDS = 120


class LiveSession:
    def __init__(self, context: Context, scheduler: StreamScheduler, plan: SessionPlan) -> None:
        self._context = context
        self._scheduler = scheduler
        self._plan = plan
        self.is_read_first = False
        self._replanned = Wakeup()
        self._threads_changed = Wakeup()
        self._primary_read = asyncio.Event()
        self._fingerprint_seen_at = time.monotonic()
        self._primary = LogFollower(
            context,
            plan.id,
            PRIMARY,
            read=self._read_primary,
            urgency=self._urgency,
            rank=self._rank,
            is_watched=self._is_watched,
            is_new_work=self._is_new_work,
        )
        if plan.backlog == Backlog.OPEN_LOG:  # It may have woken while it was leased as history.
            self._primary.mark_stale()

    @property
    def has_unread_new_work(self) -> bool:
        is_unread = self._plan.is_behind or not self._primary_read.is_set() or self._primary.may_miss_events
        return self._plan.is_new_work and is_unread

    @property
    def is_falling_behind(self) -> bool:
        return not self._plan.is_behind and self._primary.stale_for > progress.CATCH_UP_TIME.total_seconds()

    def replan(self, plan: SessionPlan) -> None:
        before, self._plan = self._plan, plan
        if plan.fingerprint != before.fingerprint:
            # A running session changes at every poll. That needs no read while its stream keeps up.
            # Check the listed status too: our own state stays "running" if the stream has stalled.
            is_running = plan.state == State.RUNNING and plan.reported_status in BUSY
            keeping_up = is_running and self._primary.last_event_at > self._fingerprint_seen_at
            self._fingerprint_seen_at = time.monotonic()
            if not keeping_up:
                self._primary.resync()
        if plan.is_behind and not before.is_behind:
            self._primary.read_soon()
        if plan.threads != before.threads:
            self._replanned.wake()
        if _activity(plan) != _activity(before) or (plan.fingerprint != before.fingerprint and not plan.is_at_work):
            self._threads_changed.wake()

    async def run(self) -> None:
        async with Jobs() as own, Jobs() as children:
            own.ensure("primary", partial(self._scheduler.follow, self._primary))
            await self._primary_read.wait()
            own.ensure("threads", partial(keep_trying, self._list_threads, "Listing threads", _MAX_PAUSE_SECONDS))
            while True:
                for thread in self._plan.threads:
                    if thread.is_child and thread.is_at_work:
                        children.ensure(thread.id, partial(self._follow_child, thread.id), "follow")
                    elif thread.is_unread:
                        read = partial(keep_trying, partial(self._read_child, thread.id), "Reading", _MAX_PAUSE_SECONDS)
                        children.ensure(thread.id, read, thread.status_stamp)
                    else:
                        children.drop(thread.id)
                await self._replanned.wait()

    async def _read_primary(self) -> int:
        try:
            new_count = await reading.read_primary(self._context, self._plan.id, self._urgency)
        except Exception as error:
            problem = str(error) if isinstance(error, ApiError) else f"It could not be stored ({type(error).__name__})."
            await self._context.database.run(progress.read_failed, self._plan.id, problem, self._context.id)
            raise
        self._primary_read.set()
        return new_count

    async def _list_threads(self) -> None:
        """Only this list shows each thread's cost, and that a failed child has stopped."""
        while True:
            await reading.read_threads(self._context, self._plan.id, self._child_urgency)
            await asyncio.sleep(_THREAD_LIST_GAP)
            while not await self._threads_changed.wait(_THREAD_LIST_INTERVAL):
                if any(thread.is_child and thread.state == State.RUNNING for thread in self._plan.threads):
                    break

    async def _follow_child(self, thread_id: str) -> None:
        log = LogFollower(
            self._context,
            self._plan.id,
            thread_id,
            read=partial(self._read_child, thread_id),
            urgency=self._child_urgency,
            rank=lambda: Rank.WATCHED_CHILD if self._plan.is_watched else Rank.CHILD,
            is_watched=self._is_watched,
            is_new_work=self._is_new_work,
        )
        await self._scheduler.follow(log)

    async def _read_child(self, thread_id: str) -> int:
        thread = next(thread for thread in self._plan.threads if thread.id == thread_id)
        return await reading.read_child(self._context, self._plan.id, thread, self._child_urgency)

    def _is_watched(self) -> bool:
        return self._plan.is_watched

    def _is_new_work(self) -> bool:
        return self._plan.is_new_work

    def _urgency(self) -> Priority:
        return Priority.NEW if self.is_read_first else self._usual_urgency()

    def _usual_urgency(self) -> Priority:
        plan = self._plan
        # Otherwise a backlog would open all its streams before it listed the first log.
        is_half_read = plan.is_behind and self._primary.is_streaming
        is_urgent = plan.is_at_work or plan.has_woken or plan.is_watched or is_half_read
        return Priority.LIVE if is_urgent else Priority.HISTORY

    def _child_urgency(self) -> Priority:
        if self._plan.is_watched:
            return Priority.WATCHED
        return Priority.CHILD if self._usual_urgency() is Priority.LIVE else Priority.HISTORY

    def _rank(self) -> Rank:
        return Rank.ACTIVE_SESSION if self._plan.is_at_work or self._plan.is_watched else Rank.IDLE_SESSION


def _activity(plan: SessionPlan) -> tuple[bool, frozenset[tuple[str, bool]]]:
    return plan.state == State.RUNNING, frozenset((thread.id, thread.is_at_work) for thread in plan.threads)
