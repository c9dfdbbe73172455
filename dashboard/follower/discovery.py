"""Finds sessions and notices their activity. The API has no stream of all sessions, and no list by last update."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.utils import timezone

from dashboard.follower.catalog import Catalog
from dashboard.follower.context import Context
from dashboard.follower.deployments import FailedRunReader
from dashboard.follower.hints import HintReader
from dashboard.follower.workspace_check import WorkspaceCheck
from dashboard.runtime.bus import Wakeup
from dashboard.runtime.tasks import Jobs, describe_failure, keep_trying
from dashboard.store.ingest import snapshots
from dashboard.store.sync import leases, plans, progress, status
from dashboard.trace.fields import Json, label, mapping
from dashboard.trace.status import BUSY
from dashboard.upstream.budget import Priority
from dashboard.upstream.errors import ApiError

_POLL_PACE = 0.25, 2
_SWEEP_PACE = 0.3, 4
_ARCHIVE_PACE = 0.02, 600
"""Each is a share of the read budget, and the shortest interval in seconds."""
_MAX_ARCHIVE_PAUSE = 300
MAX_POLL_TIME = timedelta(seconds=15)
MAX_SESSIONS_PER_COMMIT = 25
"""Small, because a decision may have to wait for one such commit."""


class Discovery:
    def __init__(self, context: Context, check: WorkspaceCheck) -> None:
        self._context = context
        self._check = check
        self._catalog = Catalog(context)
        self._problems: dict[str, str] = {}
        self._unlisted: set[str] = set()
        self._found_unlisted = Wakeup()
        self._has_swept = False

    async def run(self) -> None:
        async with Jobs() as jobs:
            jobs.ensure("poll", partial(self._repeat, self._poll, "Polling sessions"))
            jobs.ensure("sweep", partial(self._repeat, self._sweep, "Sweeping sessions"))
            jobs.ensure(
                "archive", partial(keep_trying, self._sweep_archive, "Listing archived sessions", _MAX_ARCHIVE_PAUSE)
            )
            jobs.ensure("unlisted", partial(self._repeat, self._look_for_unlisted, "Looking for a session"))
            jobs.ensure("catalog", self._catalog.run)
            jobs.ensure("runs", FailedRunReader(self._context).run)
            jobs.ensure("hints", partial(keep_trying, HintReader(self._context, self._refresh).run, "Reading hints"))
            await self._report_problems()

    async def _poll(self) -> float:
        """Lists the newest sessions and the running ones. Like the other rounds, returns the seconds until the next."""
        api = self._context.api
        await self._record(api.sessions(lambda: Priority.POLL, archived=True), max_pages=1)
        _, pages = await self._record(api.sessions(lambda: Priority.POLL, statuses=BUSY))
        interval = self._context.budget.interval(1 + pages, *_POLL_PACE)
        now = timezone.now()
        await self._report(synced_at=now, overdue_at=now + timedelta(seconds=interval) + MAX_POLL_TIME)
        return interval

    async def _sweep(self) -> float:
        """Lists every unarchived session, since an old one can wake, ask and be idle again between two polls."""
        began = timezone.now()
        expected = await self._context.database.run(plans.unended_sessions)
        listed, pages = await self._record(self._context.api.sessions(lambda: Priority.SWEEP))
        if expected and expected.isdisjoint(listed):
            await self._check.require_same_workspace(())
        if not self._has_swept:
            await self._write(progress.mark_all_overdue)
            self._has_swept = True
        took = (timezone.now() - began).total_seconds()
        interval = self._context.budget.interval(pages, *_SWEEP_PACE)
        # At worst, a session wakes as one sweep begins, and is seen as the next one ends.
        await self._report(swept_at=began, sweep_lag_seconds=math.ceil(max(interval, took) + took))
        self._unlisted = expected - listed
        self._found_unlisted.wake()
        return interval

    async def _sweep_archive(self) -> None:
        """No call waits in an archived session, so a failure here does not put the inbox in doubt."""
        while True:
            _, pages = await self._record(self._context.api.sessions(lambda: Priority.CHILD, archived=True))
            await asyncio.sleep(self._context.budget.interval(pages, *_ARCHIVE_PACE))

    async def _look_for_unlisted(self) -> float:
        """A 404 alone does not prove a deletion; a 404 for a session missing from a complete list does."""
        await self._found_unlisted.wait()
        while self._unlisted:
            session_id, asked_at = self._unlisted.pop(), timezone.now()
            try:
                session = await self._context.api.session(session_id, lambda: Priority.CHILD)
            except ApiError as error:
                if error.status == 404:
                    await self._write(snapshots.record_deletion, session_id)
            else:
                await self._write(snapshots.record_sessions, [session], asked_at)
        return 0

    async def _refresh(self, session_id: str) -> bool:
        asked_at = timezone.now()
        session = await self._context.api.session(session_id, lambda: Priority.NEW)
        return await self._record_page([session], asked_at, is_first=True)

    async def _record(self, pages: AsyncIterator[list[Any]], max_pages: int | None = None) -> tuple[set[str], int]:
        listed: set[str] = set()
        count, asked_at = 0, timezone.now()
        async for page in pages:
            sessions = [mapping(item) for item in page]
            listed.update(label(session.get("id")) for session in sessions)
            await self._record_page(sessions, asked_at, is_first=not count)
            count, asked_at = count + 1, timezone.now()
            if count == max_pages:
                break
        return listed, count

    async def _record_page(self, sessions: list[Json], asked_at: datetime, *, is_first: bool) -> bool:
        """Returns whether any of them had changed."""
        changed = await self._context.database.run(snapshots.changed_sessions, sessions)
        self._catalog.notice(sessions)
        if changed.by_id and is_first:
            await self._check.require_same_workspace({label(session.get("id")) for session in sessions})
        for some in changed.in_parts(MAX_SESSIONS_PER_COMMIT):
            await self._write(snapshots.record_changed, some, asked_at)
        return bool(changed.by_id)

    async def _repeat(self, one_round: Callable[[], Awaitable[float]], doing: str) -> None:
        def note_problem(error: BaseException, tries: int) -> None:
            # One dropped request is not worth a banner, since the next try usually works.
            if tries > 1 or (isinstance(error, ApiError) and error.is_refusal):
                self._problems[doing] = describe_failure(error)

        async def run_round() -> None:
            began = time.monotonic()
            interval = await one_round()
            self._problems.pop(doing, None)
            await asyncio.sleep(began + interval - time.monotonic())

        while True:
            await keep_trying(run_round, doing, max_pause=5, on_failure=note_problem)

    async def _report_problems(self) -> None:
        budget, reported = self._context.budget, None
        await self._report(overdue_at=timezone.now() + MAX_POLL_TIME)
        while True:
            problem = await budget.bucket.pause_cause() or next(iter(self._problems.values()), "")
            if problem != reported:
                await self._report(problem=problem)
                reported = problem
            await asyncio.sleep(0.25)

    async def _write(self, write: Callable[..., None], *args: object) -> None:
        await self._context.database.run(leases.as_discoverer, self._context.id, write, *args)

    async def _report(self, **fields: object) -> None:
        await self._context.database.run(status.report, self._context.id, **fields)
