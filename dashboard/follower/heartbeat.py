"""Keeps a follower's leases, and runs discovery while this follower is the elected discoverer."""

import time
from functools import partial

from dashboard.follower.context import Context
from dashboard.follower.discovery import Discovery
from dashboard.follower.sender import DecisionSender
from dashboard.follower.workspace_check import WorkspaceCheck
from dashboard.runtime import bus
from dashboard.runtime.tasks import Jobs, keep_trying
from dashboard.store.database.transactions import DatabaseThread
from dashboard.store.sync import leases, status
from dashboard.trace.workspace import KeyCheck

_RENEW_EVERY = 1.5


class Heartbeat:
    def __init__(self, context: Context, sender: DecisionSender) -> None:
        self._context = context
        self._sender = sender
        self._database = DatabaseThread("lease")  # The shared thread may be blocked for most of a lease.
        self._jobs = Jobs()
        self._dialect = context.api.dialect
        self._reads = self._failures = 0
        self._check_changed = bus.Wakeup()
        self._check = WorkspaceCheck(context, self._check_changed.wake)

    async def run(self) -> None:
        async with self._database, self._jobs:
            self._jobs.ensure("workspace", self._check.run)
            while True:
                due = time.monotonic() + _RENEW_EVERY
                await keep_trying(self._beat, "Renewing the lease", max_pause=1)
                await self._check_changed.wait(due - time.monotonic())

    async def _beat(self) -> None:
        context, began = self._context, time.monotonic()
        reads, failures = context.budget.spent, self._sender.failures
        seen = self._check.seen
        lease_state = await self._database.run(
            leases.renew,
            context.id,
            seen,
            open_streams=context.api.client.open_streams,
            new_reads=reads - self._reads,
            new_failures=failures - self._failures,
        )
        self._reads, self._failures = reads, failures
        self._check.record(seen, lease_state.key_check, lease_state.workspace_id)
        if context.lease.ends < began:
            bus.deliver(bus.WORK, None)
        context.lease.ends, context.lease.followers = began + leases.LEASE_SECONDS, lease_state.followers

        if lease_state.discovers and lease_state.key_check is KeyCheck.PASSED:
            discovery = Discovery(context, self._check)
            self._jobs.ensure("discovery", partial(keep_trying, discovery.run, "Discovering sessions"))
        else:
            self._jobs.drop("discovery")
            if lease_state.discovers:
                await self._database.run(status.report, context.id, problem=self._check.problem)
        if (found := context.api.dialect) != self._dialect:
            await self._database.run(status.remember_dialect, found)
            self._dialect = found
