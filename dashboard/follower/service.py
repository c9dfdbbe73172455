"""Starts and stops the parts of a follower."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from django.conf import settings
from django.db import DatabaseError
from django.db import connection as database_connection

from dashboard.actions.remote import gateway
from dashboard.attention.service import detect, run_guard
from dashboard.automation.enforcing import Enforcer
from dashboard.follower.context import Context, Lease
from dashboard.follower.freezing import interrupt_frozen_sessions
from dashboard.follower.heartbeat import Heartbeat
from dashboard.follower.sender import DecisionSender
from dashboard.follower.supervisor import Supervisor
from dashboard.runtime import bus
from dashboard.runtime.tasks import Loop, log_failure, supervising
from dashboard.store.database.transactions import DatabaseThread
from dashboard.store.ingest.writer import Writer
from dashboard.store.models import Workspace
from dashboard.store.sync import leases
from dashboard.trace.dialect import Dialect
from dashboard.upstream.client import Connection
from dashboard.upstream.routes.sessions import SessionsApi

_RULES_PAUSE = 0.1
"""One decision publishes several bus messages; this pause lets one pass over the rules cover them all."""


@asynccontextmanager
async def following(connection: Connection | None = None) -> AsyncIterator[None]:
    """Follows the workspace for the length of the block."""
    async with AsyncExitStack() as stack:
        database = await stack.enter_async_context(DatabaseThread("follower", is_bulk=True))
        client = await stack.enter_async_context(gateway.connected(connection))

        adapts = settings.THREADBOARD_DIALECT == "auto"
        found = (await database.run(Workspace.get)).dialect or Dialect.CURRENT
        api = SessionsApi(client, Dialect(found if adapts else settings.THREADBOARD_DIALECT), adapts=adapts)
        follower_id = secrets.token_hex(8)
        context = Context(follower_id, api, Writer(follower_id), database, Lease())
        sender = DecisionSender(context)

        if not settings.REDIS_URL or database_connection.vendor == "sqlite":  # Then no other follower can be running.
            await database.run(leases.remove_all_followers)
        stack.push_async_callback(_free_leases, context)
        await database.run(leases.renew, follower_id)  # Retention waits from now on, until the key has been checked.
        loops: dict[str, Loop] = {
            "Sharing the read budget": partial(client.budget.run, lambda: context.writer.is_behind),
            "Storing events": context.writer.run,
            "Keeping the lease": Heartbeat(context, sender).run,
            "Following sessions": Supervisor(context, settings.THREADBOARD_MAX_STREAMS).run,
            "Delivering decisions": sender.run,
            "Applying the rules": partial(_enforce_rules, context),
            "Interrupting frozen sessions": partial(interrupt_frozen_sessions, database),
            "Finding what needs attention": partial(detect, follower_id),
            "Running the guard": run_guard,
        }
        await stack.enter_async_context(supervising(loops))
        stack.push_async_callback(sender.await_replies)
        yield


async def _free_leases(context: Context) -> None:
    try:
        await context.database.run(leases.remove_followers, [context.id])
    except DatabaseError as error:  # They run out by themselves.
        log_failure(error, "Freeing the leases")


async def _enforce_rules(context: Context) -> None:
    enforcer = Enforcer(context.id)
    with bus.wakeup_on(bus.INBOX) as wakeup:
        while True:
            await context.database.run(enforcer.enforce)
            await asyncio.sleep(_RULES_PAUSE)
            await wakeup.wait(1)
