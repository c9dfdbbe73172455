"""All that a process does besides answering requests."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from dashboard.follower import following
from dashboard.housekeeping import housekeeping
from dashboard.notify.service import alerting


@asynccontextmanager
async def running(*, follow: bool) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        if follow:
            await stack.enter_async_context(following())
        await stack.enter_async_context(housekeeping())
        await stack.enter_async_context(alerting())
        yield
