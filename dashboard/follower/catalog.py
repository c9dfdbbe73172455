"""Reads the environments, and the names of vaults and deployments. What the API will not tell stays unknown."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from dashboard.follower.context import Context
from dashboard.runtime.bus import Wakeup
from dashboard.runtime.tasks import Jobs, keep_trying
from dashboard.store.ingest import catalog
from dashboard.trace.fields import Json, label
from dashboard.upstream.budget import Priority
from dashboard.upstream.errors import ApiError
from dashboard.upstream.routes import catalog as api

MAX_ENVIRONMENT_AGE = 60
MAX_NAME_AGE = 3600
MAX_NAMES_PER_ROUND = 10
_PAUSE_AFTER_REFUSAL = 600
_ENVIRONMENT_PACE = 0.03, 1
_NAME_PACE = 0.02, 3
"""Each is a share of the read budget, and the shortest interval in seconds."""


class Catalog:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._environment_ids: set[str] = {""}
        self._found_environment = Wakeup()
        self._asked_at: dict[tuple[str, str], float] = {}

    def notice(self, sessions: Iterable[Json]) -> None:
        """A session in a new environment has the list read early, once."""
        if new := {label(session.get("environment_id")) for session in sessions} - self._environment_ids:
            self._environment_ids |= new
            self._found_environment.wake()

    async def run(self) -> None:
        """A failure here hides no call, so it is logged and raises no banner."""

        async def repeat(one_round: Callable[[], Awaitable[None]], doing: str) -> None:
            while True:
                await keep_trying(one_round, doing, max_pause=MAX_ENVIRONMENT_AGE)

        async with Jobs() as jobs:
            jobs.ensure("environments", partial(repeat, self._read_environments, "Listing environments"))
            await repeat(self._read_names, "Reading the names of vaults and deployments")

    async def _read_environments(self) -> None:
        listed, pause = [], MAX_ENVIRONMENT_AGE
        try:
            listed = await api.environments(self._context.api.client, lambda: Priority.SWEEP, archived=True)
        except ApiError as error:
            if not error.is_refusal:
                raise
            pause = _PAUSE_AFTER_REFUSAL
        await self._context.database.run(catalog.record_environments, listed)
        self._environment_ids.update(label(data.get("id")) for data in listed)
        await asyncio.sleep(self._context.budget.interval(1 + len(listed) // api.PAGE_SIZE, *_ENVIRONMENT_PACE))
        await self._found_environment.wait(pause)

    async def _read_names(self) -> None:
        """One by one, and not from a list: a workspace can have a vault for each of its customers."""
        now = time.monotonic()
        self._asked_at = {key: at for key, at in self._asked_at.items() if at > now - MAX_NAME_AGE}
        shown = await self._context.database.run(catalog.shown_resources)
        due, names = sorted(shown - self._asked_at.keys())[:MAX_NAMES_PER_ROUND], {}
        for kind, key in due:
            try:
                names[key] = await api.name_of(self._context.api.client, kind, key, lambda: Priority.CHILD)
            except ApiError as error:
                if not error.is_refusal:
                    continue
            self._asked_at[kind, key] = now
        if names:
            await self._context.database.run(catalog.record_names, names)
        await asyncio.sleep(self._context.budget.interval(len(due), *_NAME_PACE))
