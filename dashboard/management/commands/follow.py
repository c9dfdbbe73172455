import asyncio
import signal
from typing import Any

from django.db import connections

from dashboard import background
from dashboard.actions import restores
from dashboard.actions.remote.gateway import has_key
from dashboard.management.base import Refusal, ThreadboardCommand
from dashboard.management.open_files import fit_streams_to_open_files
from dashboard.management.startup_locks import StartupLocks, startup_locks
from dashboard.management.tuning import tune_interpreter


class Command(ThreadboardCommand):
    creates_database = True

    def handle(self, **_options: Any) -> None:
        if not has_key():
            raise Refusal("There is nothing to follow without a key. Set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN.")
        with startup_locks(serves=False, follows=True) as locks:
            restores.notice_restore()
            connections.close_all()
            fit_streams_to_open_files()
            tune_interpreter()
            asyncio.run(self._follow_until_stopped(locks))

    async def _follow_until_stopped(self, locks: StartupLocks) -> None:
        loop, stopped = asyncio.get_running_loop(), asyncio.Event()
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: loop.call_soon_threadsafe(stopped.set))
        async with background.running(follow=True, serves=False), locks.renewing(stop=stopped.set):
            self.say("Threadboard is following the workspace's sessions.")
            await stopped.wait()
