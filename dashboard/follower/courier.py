"""Delivers recorded decisions, one at a time in each session.

The API has no idempotency key, so nothing is sent again until its log shows that the last try did not arrive.
"""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from dashboard import bus, precedence
from dashboard.follower import reading
from dashboard.follower.context import Context
from dashboard.store import deliveries
from dashboard.store.deliveries import Decision
from dashboard.store.models import Delivery
from dashboard.store.revisions import LeaseLost
from dashboard.store.transactions import DatabaseThread
from dashboard.tasks import Jobs, explain, keep_trying
from dashboard.upstream.backoff import Backoff
from dashboard.upstream.budget import Priority
from dashboard.upstream.errors import ApiError
from dashboard.upstream.sessions import NOTHING_LOGGED

_MOST_REFUSALS = 4
_MOST_LOST_TRIES = 6
_TIME_TO_LAND = 1
"""A request whose reply was lost may still be on its way into the log."""
_ECHO_PATIENCE = 120
_PAUSE_AFTER_OWN_FAILURE = 3


class Courier:
    def __init__(self, context: Context) -> None:
        # A thread of its own, so that a decision does not queue behind a sweep's queries.
        self._context = replace(context, database=DatabaseThread("courier"))
        self._run = self._context.database.run
        self.failures = 0

    async def run(self) -> None:
        with bus.alarm_on(bus.DECISIONS) as alarm:
            async with self._context.database, Jobs(on_done=alarm.ring) as sends, Jobs() as echoes:
                while True:
                    # Taken before the query, so that its result is newer than all that these tasks wrote.
                    sends.pop_finished()
                    echoes.pop_finished()
                    outstanding = await self._outstanding()
                    for decision in outstanding:
                        if decision.delivery == Delivery.ACCEPTED:
                            echoes.ensure(decision, partial(self._await_echo, decision))
                        else:
                            sends.ensure(decision.session_id, partial(self._attempt, decision))
                    echoes.keep_only(outstanding)
                    await alarm.wait(1)

    async def _outstanding(self) -> list[Decision]:
        """Never fails, since that would cancel the sends that are under way."""
        return await keep_trying(lambda: self._run(deliveries.outstanding, self._context.id), "Looking for decisions")

    async def _attempt(self, decision: Decision) -> None:
        """After a failure of our own, the next try starts from what the database knows. Its reads pass no budget."""
        try:
            await self._deliver(decision)
        except Exception as error:
            explain(error, "Delivering a decision")
            await self._note(deliveries.broke_off, decision)
            await asyncio.sleep(_PAUSE_AFTER_OWN_FAILURE)

    async def _deliver(self, decision: Decision) -> None:
        follower, backoff = self._context.id, Backoff()
        may_have_arrived = must_check = decision.delivery != Delivery.UNSENT
        refusals = lost_tries = 0
        problem = ""
        if may_have_arrived:
            await asyncio.sleep(_TIME_TO_LAND)
        precedence.claim()
        while not must_check or await self._run(deliveries.is_outstanding, decision):  # `begin` checks that too.
            try:
                if must_check:
                    await reading.read_answers(self._context, decision.session_id, lambda: Priority.DECISION)
            except ApiError as error:
                if may_have_arrived:
                    await self._run(deliveries.failed, decision, follower, str(error), may_have_arrived=True)
                    await backoff.pause(error)
                    continue
            if refusals >= _MOST_REFUSALS or lost_tries >= _MOST_LOST_TRIES:
                return await self._run(deliveries.give_back, decision, follower, problem)
            lease_ends = self._context.lease.ends
            if not await self._run(deliveries.begin, decision, follower):
                return
            try:
                event_id = await self._send(decision, lease_ends)
            except ApiError as error:
                problem = str(error)
                self.failures += 1
                may_have_arrived |= error.may_have_arrived
                must_check = may_have_arrived or error.is_refusal
                refusals += error.is_refusal
                lost_tries += error.may_have_arrived
                await self._note(deliveries.failed, decision, problem, may_have_arrived=may_have_arrived)
                await asyncio.sleep(_TIME_TO_LAND if error.may_have_arrived else 0)
                await backoff.pause(error)
            else:
                came_second = event_id == NOTHING_LOGGED and not may_have_arrived
                return await self._note(deliveries.accepted, decision, event_id, came_second=came_second)

    async def _send(self, decision: Decision, lease_ends: float) -> str:
        def check_lease() -> None:
            # Renewing after a pause brings back no session that was taken over meanwhile.
            if time.monotonic() > lease_ends:
                raise ApiError("The follower's lease ran out before it could send.", may_have_arrived=False)
            precedence.release()

        reply = json.loads(decision.raw_reply)
        return await self._context.api.reply(decision.session_id, decision.thread_id, reply, check_lease)

    async def _note(self, step: Callable[..., None], decision: Decision, *args: object, **kwargs: object) -> None:
        """What the API answered is known only here, so it is kept until the database takes it."""

        async def write() -> None:
            with suppress(LeaseLost):
                await self._run(step, decision, self._context.id, *args, **kwargs)

        await keep_trying(write, "Recording a delivery")

    async def _await_echo(self, decision: Decision) -> None:
        """The stream nearly always brings the echo first, and this task is then cancelled."""
        backoff, patient_until = Backoff(first=1.5, longest=20), time.monotonic() + _ECHO_PATIENCE
        while True:
            await backoff.pause()
            if not await self._run(deliveries.is_outstanding, decision):
                return
            read = partial(reading.read_answers, self._context, decision.session_id, lambda: Priority.LIVE)
            await keep_trying(read, "Looking for a decision's echo", longest_pause=20)
            if not await self._run(deliveries.is_next_in_thread, decision):
                patient_until = time.monotonic() + _ECHO_PATIENCE
            elif time.monotonic() > patient_until:
                problem = "The API accepted the decision, but its log does not show it."
                return await self._run(deliveries.give_back, decision, self._context.id, problem)
