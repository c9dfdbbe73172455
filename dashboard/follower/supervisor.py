"""Takes leases on the sessions that need work, and keeps the right task running for each."""

import asyncio
import time
from functools import partial

from django.utils import timezone

from dashboard.follower.context import Context
from dashboard.follower.history import History
from dashboard.follower.live import LiveSession
from dashboard.follower.scheduler import StreamScheduler
from dashboard.runtime import bus
from dashboard.runtime.tasks import Jobs, keep_trying
from dashboard.store.approvals import requests
from dashboard.store.sync import leases, plans, progress
from dashboard.store.sync.plans import SessionPlan
from dashboard.upstream.budget import Priority

MAX_HISTORY_READS = 6
MAX_READ_FIRST = 4
"""So few that the newest activity never queues for long, however many sessions wake at once."""
_TICK = 0.5


class Supervisor:
    def __init__(self, context: Context, max_streams: int) -> None:
        self._context = context
        self._scheduler = StreamScheduler(context.budget, max_streams)
        self._started_at = timezone.now()
        self._history = History(context)
        self._wakeup = bus.Wakeup()
        self._jobs = Jobs(on_done=self._wakeup.wake)
        self._plans: dict[str, SessionPlan] = {}
        self._live: dict[str, LiveSession] = {}
        self._finished: set[str] = set()

    async def run(self) -> None:
        with bus.listening(bus.WORK, self._wakeup.wake):
            async with self._jobs:
                while True:
                    began = time.monotonic()
                    await keep_trying(self._review, "Planning")
                    # With many sessions, bus messages never stop, so limit planning to a tenth of the time.
                    await asyncio.sleep(min(9 * (time.monotonic() - began), 1))
                    await self._wakeup.wait(_TICK)

    async def _review(self) -> None:
        self._finished.update(self._jobs.pop_finished())
        behind = [key for key, session in self._live.items() if session.is_falling_behind]
        self._plans = await self._context.database.run(self._lease_and_plan, behind)
        self._finished.clear()
        self._jobs.keep_only(self._plans)
        self._live = {key: self._following(plan) for key, plan in self._plans.items() if plan.is_live}
        first = [session for session in self._live.values() if session.has_unread_new_work][:MAX_READ_FIRST]
        for session in self._live.values():
            session.is_read_first = session in first
        for key, plan in self._plans.items():
            if plan.is_live:
                self._jobs.ensure(key, self._live[key].run, self._live[key])
            else:
                step = partial(self._history.read_next_step, plan, partial(self._history_urgency, key))
                self._jobs.ensure(key, step)
        self._scheduler.review(self._context.lease.followers)

    def _lease_and_plan(self, behind: list[str]) -> dict[str, SessionPlan]:
        progress.mark_behind(behind, self._context.id)
        requests.admit_due()
        leases.release(self._context.id, self._finished)
        reading = sum(not plan.is_live and key not in self._finished for key, plan in self._plans.items())
        leases.claim(self._context.id, MAX_HISTORY_READS - reading, self._context.lease.followers)
        return plans.of_follower(self._context.id, self._started_at, self._plans)

    def _following(self, plan: SessionPlan) -> LiveSession:
        session = self._live.get(plan.id) or LiveSession(self._context, self._scheduler, plan)
        session.replan(plan)
        return session

    def _history_urgency(self, session_id: str) -> Priority:
        plan = self._plans.get(session_id)
        if plan and plan.is_watched:
            return Priority.WATCHED
        return Priority.CHILD if plan and plan.has_woken else Priority.HISTORY
