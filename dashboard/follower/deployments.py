"""Looks for scheduled runs that failed. They create no session, so nothing else would show them."""

import asyncio
import logging
from datetime import datetime, timedelta
from functools import partial

from django.utils import timezone

from dashboard.attention import failed_runs
from dashboard.attention.detector import history_ends_at
from dashboard.follower.context import Context
from dashboard.runtime.grouping import group_by
from dashboard.runtime.tasks import keep_trying
from dashboard.store.models import AttentionSettings
from dashboard.store.sync import leases
from dashboard.upstream.errors import ApiError
from dashboard.upstream.routes import deployments

logger = logging.getLogger(__name__)

PACE = 0.02, 30
"""A share of the read budget, and the shortest interval in seconds."""
_PAUSE_AFTER_REFUSAL = 3600
_MAX_RETRY_PAUSE = 300
_OVERLAP = timedelta(minutes=10)
"""The API's clock may differ from ours, and its list may lag."""


class FailedRunReader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._since: datetime | None = None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(await keep_trying(self._read, "Reading deployment runs", _MAX_RETRY_PAUSE))

    async def _read(self) -> float:
        """Returns the seconds until the next round."""
        context, client, began = self._context, self._context.api.client, timezone.now()
        since = self._since or history_ends_at(await context.database.run(AttentionSettings.get), began)
        try:
            runs = await deployments.failed_scheduled_runs(client, since)
        except ApiError as error:
            if not error.is_refusal or error.status == 401:
                raise
            logger.info("This server or key offers no deployment runs, so they are not asked for again for an hour.")
            return _PAUSE_AFTER_REFUSAL
        failing = await context.database.run(failed_runs.first_failures)
        failed = group_by(runs, lambda run: run.deployment_id)
        for run in runs:
            failing[run.deployment_id] = min(run.created_at, failing.get(run.deployment_id, run.created_at))
        for key, first_failure in failing.items():
            deployment = await deployments.deployment(client, key)
            last_start = await deployments.last_start(client, key, first_failure)
            record = partial(failed_runs.record, key, deployment, failed[key], last_start)
            await context.database.run(leases.as_discoverer, context.id, record)
        self._since = began - _OVERLAP
        return context.budget.interval(1 + 2 * len(failing), *PACE)
