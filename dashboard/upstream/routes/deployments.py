"""The API's routes for deployments and their runs."""

from dataclasses import dataclass
from datetime import UTC, datetime

from dashboard.trace.fields import Json, label, mapping, moment
from dashboard.upstream.budget import Priority
from dashboard.upstream.client import Client, route
from dashboard.upstream.errors import ApiError


@dataclass(frozen=True)
class Deployment:
    name: str
    is_archived: bool = False


@dataclass(frozen=True)
class Run:
    id: str
    deployment_id: str
    created_at: datetime
    error_type: str
    error_message: str


async def failed_scheduled_runs(client: Client, since: datetime) -> list[Run]:
    """Whoever starts a run by hand sees its error."""
    return await _runs(client, since, {"has_error": "true", "trigger_type": "schedule"})


async def last_start(client: Client, deployment_id: str, since: datetime) -> datetime | None:
    """When a run last started a session. The API promises no order, so all since then are read."""
    runs = await _runs(client, since, {"has_error": "false", "deployment_id": deployment_id})
    return max((run.created_at for run in runs), default=None)


async def deployment(client: Client, deployment_id: str) -> Deployment:
    """One that the API will not show is named by its id."""
    try:
        found = await client.get(route("deployments", deployment_id), lambda: Priority.CHILD)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        found = {}
    return Deployment(label(found.get("name")) or deployment_id, bool(found.get("archived_at")))


async def _runs(client: Client, since: datetime, filters: Json) -> list[Run]:
    params = {"limit": 1000, "created_at[gte]": since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"), **filters}
    pages = client.pages(route("deployment_runs"), lambda: Priority.CHILD, params)
    return [run async for page in pages for item in page if (run := _read_run(mapping(item)))]


def _read_run(run: Json) -> Run | None:
    run_id, deployment_id, error = label(run.get("id")), label(run.get("deployment_id")), mapping(run.get("error"))
    if not (run_id and deployment_id and (created_at := moment(run.get("created_at")))):
        return None
    return Run(run_id, deployment_id, created_at, label(error.get("type")), label(error.get("message")))
