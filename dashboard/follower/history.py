"""Reads a session that is at rest, one step at a time, so that every primary log comes before any child's."""

from dashboard.follower import reading
from dashboard.follower.context import Context
from dashboard.follower.tasks import explain
from dashboard.store import plans, progress, snapshots
from dashboard.store.models import Backlog
from dashboard.store.plans import SessionPlan
from dashboard.upstream.budget import Urgency
from dashboard.upstream.errors import ApiError

_RETRY_SOON = 5
_RETRY_AFTER_REFUSAL = 60


async def read_next_step(context: Context, plan: SessionPlan, urgency: Urgency) -> None:
    try:
        if plan.backlog > Backlog.THREADS:
            await reading.read_primary(context, plan.id, urgency)
        elif plan.backlog == Backlog.THREADS:
            await _read_children(context, plan.id, urgency)
    except Exception as error:
        refused = isinstance(error, ApiError) and error.is_refusal
        if isinstance(error, ApiError) and error.status == 404 and plan.backlog == Backlog.ENDED_LOG:
            # No sweep looks for a session that has ended, so this is the only sign of its deletion.
            await context.database.run(snapshots.record_deletion, plan.id)
            return
        problem = explain(error, f"Reading {plan.id}")
        retry_in = _RETRY_AFTER_REFUSAL if refused else _RETRY_SOON
        await context.database.run(progress.read_failed, plan.id, problem, context.id, retry_in)


async def _read_children(context: Context, session_id: str, urgency: Urgency) -> None:
    await reading.read_threads(context, session_id, urgency)
    for thread in (await context.database.run(plans.threads_of, [session_id]))[session_id]:
        if thread.is_unread:
            await reading.read_child(context, session_id, thread, urgency)
    await context.database.run(progress.threads_read, session_id, context.id)
