"""Delivers recorded decisions, one at a time in each session.

The API has no idempotency key, so nothing is sent again until its log shows that the last try did not arrive.
"""

import asyncio
import json
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from django.utils import timezone

from dashboard.follower import reading
from dashboard.follower.context import Context
from dashboard.runtime import bus
from dashboard.runtime.retry import Backoff
from dashboard.runtime.tasks import Jobs, keep_trying, log_failure
from dashboard.store.approvals import deliveries
from dashboard.store.approvals.deliveries import Decision
from dashboard.store.database.revisions import LeaseLost
from dashboard.store.database.transactions import DatabaseThread
from dashboard.store.database.write_order import note_decision_sent
from dashboard.store.models import Delivery
from dashboard.store.models.requests import AWAITING_REPLY
from dashboard.upstream.budget import Priority
from dashboard.upstream.errors import ApiError
from dashboard.upstream.routes.sessions import NOTHING_LOGGED

MAX_REFUSALS = 4
MAX_LOST_TRIES = 6
_IN_TRANSIT_SECONDS = 1
"""How long to wait before checking the log: a request whose reply was lost may still be processed."""
_LATE_REPLY_SECONDS = 5
"""After this many seconds without a reply, the log alone says whether the call is answered."""
MAX_ECHO_SECONDS = 120
_PAUSE_AFTER_OWN_FAILURE = 3
MAX_SHUTDOWN_SECONDS = 3


class DecisionSender:
    def __init__(self, context: Context) -> None:
        # Threads of its own, so that a new decision queues neither behind discovery nor behind an earlier one's reads.
        self._sending = DatabaseThread("sender")
        self._context = replace(context, database=DatabaseThread("deliveries"))
        self._run = self._context.database.run
        self.failures = 0

    async def run(self) -> None:
        started_at = timezone.now()
        with bus.wakeup_on(bus.DECISIONS) as wakeup:
            async with self._sending, self._context.database, Jobs(on_done=wakeup.wake) as sends, Jobs() as echoes:
                outstanding = await self._outstanding()
                # Decisions recorded before we started or leased their session: the call may have been answered since.
                inherited: set[Hashable] = {decision.key for decision in outstanding}
                while True:
                    inherited = {each.key for each in outstanding if each.key in inherited or not each.is_ours}
                    ours = [decision for decision in outstanding if decision.is_ours]
                    busy_sessions = set()
                    for decision in ours:
                        if decision.delivery == Delivery.ACCEPTED:
                            echoes.ensure(decision, partial(self._await_echo, decision))
                        elif decision.session_id not in busy_sessions:
                            busy_sessions.add(decision.session_id)
                            is_unread = decision.behind_since is not None and decision.behind_since <= started_at
                            read_first = is_unread or decision.key in inherited
                            sends.ensure(decision.key, partial(self._attempt, decision, read_first))
                    echoes.keep_only(ours)
                    await wakeup.wait(1)
                    # Drop finished tasks before the query, so that its result includes all that they wrote.
                    sends.pop_finished()
                    echoes.pop_finished()
                    outstanding = await self._outstanding()

    async def await_replies(self) -> None:
        """Call it before stopping. The next follower might send again a decision that the API is still handling."""
        with suppress(TimeoutError):
            async with asyncio.timeout(MAX_SHUTDOWN_SECONDS):
                while any(each.is_ours and each.delivery in AWAITING_REPLY for each in await self._outstanding()):
                    await asyncio.sleep(0.05)

    async def _outstanding(self) -> list[Decision]:
        """Never fails, since that would cancel the sends that are under way."""
        query = partial(self._sending.run, deliveries.outstanding, self._context.id)
        return await keep_trying(query, "Looking for decisions")

    async def _attempt(self, decision: Decision, read_first: bool) -> None:
        """After an unexpected failure, pauses, since the next attempt's reads bypass the read budget."""
        try:
            await self._deliver(decision, read_first)
        except Exception as error:
            log_failure(error, "Delivering a decision")
            await self._note(deliveries.reply_lost, decision)
            await asyncio.sleep(_PAUSE_AFTER_OWN_FAILURE)

    async def _deliver(self, decision: Decision, read_first: bool) -> None:
        follower, backoff = self._context.id, Backoff()
        delivery = decision.delivery
        if delivery in AWAITING_REPLY:  # Its sender is gone, so the API's reply will never be recorded.
            await self._note(deliveries.reply_lost, decision)
            delivery = Delivery.UNKNOWN
        must_check = read_first or decision.replaces_sent or delivery != Delivery.UNSENT
        refusals = lost_tries = 0
        problem = ""
        if delivery == Delivery.UNKNOWN:
            await asyncio.sleep(_IN_TRANSIT_SECONDS)
        while not must_check or await self._check_log(decision):
            if delivery == Delivery.RESTORED:
                problem = "It is from a restored backup, and may have been withdrawn since. Decide again."
                return await self._run(deliveries.give_up, decision, follower, problem)
            if refusals >= MAX_REFUSALS or lost_tries >= MAX_LOST_TRIES:
                return await self._run(deliveries.give_up, decision, follower, problem)
            lease_ends = self._context.lease.ends
            if not await self._sending.run(deliveries.begin, decision, follower):
                return
            try:
                event_id = await self._send(decision, lease_ends)
            except ApiError as error:
                problem = str(error)
                self.failures += 1
                refusals += error.is_refusal and not error.is_key_refusal
                if error.should_retry is False and not error.is_key_refusal:
                    refusals = MAX_REFUSALS
                lost_tries += error.may_have_arrived
                # An API that is only busy has changed nothing, and may refuse reads for much longer than writes.
                must_check |= error.status not in (429, 529)
                delivery = await self._record_failure(decision, delivery, error)
                await asyncio.sleep(_IN_TRANSIT_SECONDS if error.may_have_arrived else 0)
                await backoff.pause(error)
            else:
                if delivery == Delivery.UNKNOWN:  # An earlier try may be the one that counts, under an id of its own.
                    return await self._note(deliveries.accepted, decision, "")
                return await self._note(deliveries.accepted, decision, event_id, came_second=event_id == NOTHING_LOGGED)

    async def _check_log(self, decision: Decision) -> bool:
        """Reads the log, however many tries that takes. Returns whether the decision is still to be sent."""

        async def check() -> bool:
            if not await self._run(deliveries.is_outstanding, decision):
                return False
            try:
                await reading.read_answers(self._context, decision.session_id, lambda: Priority.DECISION)
            except ApiError as error:
                await self._run(deliveries.delayed, decision, self._context.id, str(error))
                raise
            return await self._run(deliveries.is_outstanding, decision)

        return await keep_trying(check, "Checking whether a call still waits", max_pause=10, retry_on=ApiError)

    async def _record_failure(self, decision: Decision, before: str, error: ApiError) -> str:
        """Takes the `Delivery` that sums up the earlier tries, and returns the one that includes this try."""
        delivery = Delivery.UNKNOWN if error.may_have_arrived else before
        await self._note(deliveries.failed, decision, str(error), delivery)
        # After a server error the API is done with the request, so its log shows at once whether it was applied.
        is_checkable = error.may_have_arrived and not error.may_still_arrive and before != Delivery.UNKNOWN
        if is_checkable and await self._check_log(decision):
            await self._note(deliveries.not_logged, decision)
            return Delivery.FAILED
        return delivery

    async def _send(self, decision: Decision, lease_ends: float) -> str:
        def before_body() -> None:
            # Use the lease as it was before the try: a later renewal does not regain a session that was taken over.
            if time.monotonic() > lease_ends:
                raise ApiError("The follower's lease ran out before it could send.", may_have_arrived=False)
            note_decision_sent()

        reply = json.loads(decision.raw_reply)
        async with Jobs() as jobs:
            jobs.ensure("watch", partial(self._watch_while_reply_is_late, decision))
            return await self._context.api.reply(decision.session_id, decision.thread_id, reply, before_body)

    async def _watch_while_reply_is_late(self, decision: Decision) -> None:
        await asyncio.sleep(_LATE_REPLY_SECONDS)
        await self._note(deliveries.reply_is_late, decision)
        backoff = Backoff(first=1.5, longest=20)
        while await self._run(deliveries.is_outstanding, decision):
            await self._look_for_echo(decision)
            await backoff.pause()

    async def _note(self, step: Callable[..., None], decision: Decision, *args: object, **kwargs: object) -> None:
        """Records a delivery step, retrying until it is stored: the API's reply exists only in this process."""

        async def write() -> None:
            with suppress(LeaseLost):
                await self._run(step, decision, self._context.id, *args, **kwargs)

        await keep_trying(write, "Recording a delivery")

    async def _await_echo(self, decision: Decision) -> None:
        """Polls until the log shows an accepted decision. Usually the stream brings it first, which cancels this."""
        backoff, deadline = Backoff(first=1.5, longest=20), time.monotonic() + MAX_ECHO_SECONDS
        while True:
            await backoff.pause()
            if not await self._run(deliveries.is_outstanding, decision):
                return
            await self._look_for_echo(decision)
            if not await self._run(deliveries.is_next_in_thread, decision):
                deadline = time.monotonic() + MAX_ECHO_SECONDS
            elif time.monotonic() > deadline:
                problem = "The API accepted the decision, but its log does not show it."
                return await self._run(deliveries.give_up, decision, self._context.id, problem)

    async def _look_for_echo(self, decision: Decision) -> None:
        read = partial(reading.read_answers, self._context, decision.session_id, lambda: Priority.LIVE)
        await keep_trying(read, "Looking for a decision's echo", max_pause=20)
