import asyncio
from contextlib import suppress

from dashboard.tasks import Jobs


def test_leaving_ends_even_a_nested_task_that_swallows_its_first_cancellation():
    async def stubborn(started):
        started.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    async def parent(started):
        async with Jobs() as jobs:
            jobs.ensure("child", lambda: stubborn(started))
            await asyncio.Future()

    async def tasks_left():
        started = asyncio.Event()
        async with Jobs() as jobs:
            jobs.ensure("parent", lambda: parent(started))
            await started.wait()
        return asyncio.all_tasks() - {asyncio.current_task()}

    assert asyncio.run(tasks_left()) == set()
