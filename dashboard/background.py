"""All that a process does besides answering requests."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from django.conf import settings

from dashboard.attention.service import watch_deliveries
from dashboard.automation.clock import count_answerable_time
from dashboard.follower.service import following
from dashboard.housekeeping import housekeeping
from dashboard.notify.service import alerting
from dashboard.runtime.allocator import release_free_memory
from dashboard.runtime.tasks import every, supervising
from dashboard.store.database.write_check import checking_writes
from dashboard.store.database.write_order import pausing_for_other_processes


@asynccontextmanager
async def running(*, follow: bool, serves: bool = True) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        if settings.REDIS_URL:
            from dashboard.runtime.relay import relaying  # Its package is an extra.

            channel = f"threadboard:{settings.DATABASES['default']['NAME']}"
            await stack.enter_async_context(relaying(settings.REDIS_URL, channel))
            stack.enter_context(pausing_for_other_processes())
        await stack.enter_async_context(checking_writes())
        if serves:
            await stack.enter_async_context(supervising({"Counting time for the deadline": count_answerable_time}))
        if follow:
            await stack.enter_async_context(following())
        await stack.enter_async_context(supervising({"Finding undelivered decisions": watch_deliveries}))
        await stack.enter_async_context(housekeeping())
        await stack.enter_async_context(alerting())
        await stack.enter_async_context(supervising({"Releasing free memory": every(3, release_free_memory)}))
        yield
