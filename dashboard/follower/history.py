"""Reads inactive sessions one step at a time, so that every primary log is read before any subagent's."""

from collections import Counter

from dashboard.follower import reading
from dashboard.follower.context import Context
from dashboard.runtime.tasks import describe_failure, log_failure
from dashboard.store.ingest import snapshots
from dashboard.store.models import Backlog
from dashboard.store.sync import plans, progress
from dashboard.store.sync.plans import SessionPlan
from dashboard.trace.status import Status
from dashboard.upstream.budget import Priority, Urgency
from dashboard.upstream.errors import ApiError

_RETRY_SECONDS = (3, 10, 30, 60, 180, 600)
_MAX_RETRY_AFTER_OUTAGE = 30


class History:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._run = context.database.run
        self._failures: Counter[str] = Counter()

    async def read_next_step(self, plan: SessionPlan, urgency: Urgency) -> None:
        try:
            if plan.backlog > Backlog.THREADS:
                await reading.read_primary(self._context, plan.id, urgency)
            elif plan.backlog == Backlog.THREADS:
                await self._read_children(plan.id, urgency)
        except Exception as error:
            await self._postpone(plan, error)
        else:
            del self._failures[plan.id]

    async def _read_children(self, session_id: str, urgency: Urgency) -> None:
        await reading.read_threads(self._context, session_id, urgency)
        for thread in (await self._run(plans.threads_of, [session_id]))[session_id]:
            if thread.is_unread:
                await reading.read_child(self._context, session_id, thread, urgency)
        await self._run(progress.threads_read, session_id, self._context.id)

    async def _is_gone(self, session_id: str) -> bool:
        """A session that is marked deleted while the API still lists it would be read again after every poll."""
        try:
            await self._context.api.session(session_id, lambda: Priority.HISTORY)
        except ApiError as error:
            return error.status == 404
        return False

    async def _postpone(self, plan: SessionPlan, error: Exception) -> None:
        has_ended = plan.reported_status == Status.TERMINATED and plan.backlog > Backlog.THREADS
        if isinstance(error, ApiError) and error.status == 404 and has_ended and await self._is_gone(plan.id):
            # Discovery does not look for a session that has ended, so this is the only sign of its deletion.
            return await self._run(snapshots.record_deletion, plan.id)
        retry_in = _RETRY_SECONDS[min(self._failures[plan.id], len(_RETRY_SECONDS) - 1)]
        if isinstance(error, ApiError) and error.affects_all_requests:
            retry_in = min(retry_in, _MAX_RETRY_AFTER_OUTAGE)
        self._failures[plan.id] += 1
        log_failure(error, f"Reading {plan.id}")
        await self._run(progress.read_failed, plan.id, describe_failure(error), self._context.id, retry_in)
