"""Starts and stops the parts of a follower."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from django.conf import settings

from dashboard import bus
from dashboard.actions import gateway
from dashboard.follower.context import Context, Lease
from dashboard.follower.courier import Courier
from dashboard.follower.discovery import Discovery
from dashboard.follower.supervisor import Supervisor
from dashboard.follower.tasks import Jobs, keep_trying
from dashboard.rules.enforcing import Enforcer
from dashboard.store import leases, sync
from dashboard.store.models import Workspace
from dashboard.store.transactions import DatabaseThread
from dashboard.store.writer import Writer
from dashboard.trace.dialect import Dialect
from dashboard.upstream.client import Connection
from dashboard.upstream.sessions import SessionsApi

_RENEW_EVERY = 2


@asynccontextmanager
async def following(connection: Connection | None = None) -> AsyncIterator[None]:
    """Follows the workspace for the length of the block. The caller makes sure that no other follower runs."""
    async with AsyncExitStack() as stack:
        database = DatabaseThread("follower")
        stack.push_async_callback(database.close)
        client = await stack.enter_async_context(gateway.connected(connection))

        adapts = settings.THREADBOARD_DIALECT == "auto"
        found = (await database.run(Workspace.get)).dialect or Dialect.CURRENT
        api = SessionsApi(client, Dialect(found if adapts else settings.THREADBOARD_DIALECT), adapts=adapts)
        follower_id = secrets.token_hex(8)
        context = Context(follower_id, api, Writer(follower_id), database, Lease())

        await database.run(leases.dismiss_all)
        await _renew(context)
        stack.push_async_callback(database.run, leases.dismiss, [follower_id])
        jobs = await stack.enter_async_context(Jobs())
        jobs.ensure("budget", client.budget.run)
        jobs.ensure("writer", context.writer.run)
        jobs.ensure("lease", partial(_keep_lease, context))
        jobs.ensure("supervisor", Supervisor(context, settings.THREADBOARD_MAX_STREAMS).run)
        jobs.ensure("courier", Courier(context).run)
        jobs.ensure("rules", partial(_enforce_rules, context))
        yield


async def _enforce_rules(context: Context) -> None:
    enforce = partial(context.database.run, Enforcer(context.id).enforce)
    with bus.alarm_on(bus.INBOX) as alarm:
        while True:
            await keep_trying(enforce, "Applying the rules")
            await alarm.wait(1)


async def _renew(context: Context) -> bool:
    began = time.monotonic()
    discovers = await context.database.run(leases.renew, context.id)
    context.lease.ends = began + leases.LEASE_SECONDS
    return discovers


async def _keep_lease(context: Context) -> None:
    """Also runs discovery, for as long as this follower is the one that should."""
    dialect = context.api.dialect

    async def one_round() -> None:
        nonlocal dialect
        if await _renew(context):
            jobs.ensure("discovery", partial(keep_trying, Discovery(context).run, "Discovering sessions"))
        else:
            jobs.drop("discovery")
        if (found := context.api.dialect) != dialect:
            await context.database.run(sync.remember_dialect, found)
            dialect = found

    async with Jobs() as jobs:
        while True:
            await keep_trying(one_round, "Renewing the lease")
            await asyncio.sleep(_RENEW_EVERY)
