"""Figures for Prometheus. All come from the database, so every web process gives the same ones."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, Min, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from dashboard.actions.access import people
from dashboard.store import search
from dashboard.store.attention.queries import open_counts_by_kind
from dashboard.store.models import Follower, ToolRequest, Workspace
from dashboard.store.sync.status import sync_status

if TYPE_CHECKING:
    from prometheus_client import Metric


@login_not_required
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    try:
        if scheme.lower() != "bearer" or not people.token_actor(token):
            return _unauthorized(people.TOKEN_NEEDED)
    except people.UnusableToken as error:
        return _unauthorized(str(error))

    from prometheus_client import generate_latest  # Most servers are never scraped.

    return HttpResponse(generate_latest(_Collector()), "text/plain; version=0.0.4; charset=utf-8")


def _unauthorized(message: str) -> HttpResponse:
    return HttpResponse(f"{message}\n", "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})


class _Collector:
    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        for name, meaning, value in _gauges():
            yield GaugeMetricFamily(f"threadboard_{name}", meaning, value)
        items = GaugeMetricFamily("threadboard_attention_items", "Open items that need attention.", labels=["kind"])
        for kind, count in open_counts_by_kind().items():
            items.add_metric([kind], count)
        yield items
        workspace = Workspace.get()
        yield CounterMetricFamily("threadboard_reads", "Reads of the API by followers.", workspace.reads)
        yield CounterMetricFamily(
            "threadboard_delivery_failures", "Failed tries to send a decision.", workspace.delivery_failures
        )


def _gauges() -> Iterator[tuple[str, str, float]]:
    # Read the sync status first: the other order could report a trusted inbox that lacks a request found in between.
    sync = sync_status()
    inbox = ToolRequest.objects.inbox().aggregate(waiting=Count("pk"), oldest=Min("opened_at"))
    now = timezone.now()
    followers = Follower.objects.filter(alive_until__gt=now).aggregate(
        alive=Count("pk"), streams=Sum("open_streams", default=0)
    )
    waited = (now - (inbox["oldest"] or now)).total_seconds()
    lag = (now - sync.synced_at).total_seconds() if sync.synced_at else float("inf")
    yield "waiting_requests", "Requests in the inbox.", inbox["waiting"]
    yield "oldest_waiting_seconds", "Age of the oldest request in the inbox.", max(0, waited)
    yield "sync_lag_seconds", "Time since the last good poll of the API.", max(0, lag)
    yield "inbox_trusted", "1 when the inbox is known to hold all that waits.", sync.is_trusted
    yield "workspace_mismatch", "1 while the key is not for this database's workspace.", sync.is_workspace_mismatch
    yield "followers_alive", "Followers that hold a lease.", followers["alive"]
    yield "open_streams", "Streams open to the API.", followers["streams"]
    yield "search_backlog_events", "Events that search has not indexed yet.", search.backlog()
