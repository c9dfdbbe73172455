"""Items for the scheduled runs of a deployment that failed, and so have no session to show it."""

from collections.abc import Iterable
from datetime import datetime

from dashboard.store.attention.items import clear_items, raise_item
from dashboard.store.models import AttentionItem, AttentionKind
from dashboard.store.purging.erasers import without_purged
from dashboard.upstream.routes.deployments import Deployment, Run

_KIND = AttentionKind.NOT_STARTED


def first_failures() -> dict[str, datetime]:
    """For each deployment that has an item to clear, the time of the earliest."""
    items = AttentionItem.objects.uncleared().filter(kind=_KIND, acknowledged_at=None).order_by("-since")
    return {cause.rpartition(" ")[0]: since for cause, since in items.values_list("cause", "since")}


def record(deployment_id: str, deployment: Deployment, failed: Iterable[Run], last_start: datetime | None) -> None:
    """A failure is over once a later run has started a session, or the deployment is archived."""
    items = AttentionItem.objects.uncleared().filter(kind=_KIND, cause__startswith=f"{deployment_id} ")
    if deployment.is_archived:
        clear_items(*items.values_list("key", flat=True))
        return
    if last_start:
        clear_items(*items.filter(since__lt=last_start).values_list("key", flat=True))
    for run in failed:
        if last_start is None or run.created_at >= last_start:
            error = "_".join(run.error_type.split())
            reason = run.error_message or error.removesuffix("_error").replace("_", " ") or "no reason was given"
            summary = without_purged(f"Deployment “{deployment.name}” did not start: {reason.rstrip('.')}.")
            cause = f"{deployment_id} {error}"
            raise_item(f"{_KIND}:{run.id}", kind=_KIND, summary=summary, since=run.created_at, cause=cause)
