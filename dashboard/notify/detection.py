"""Raises alerts. Any number of processes may do so at once: an alert's key is unique."""

import time
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from dashboard.actions.remote.gateway import has_key
from dashboard.notify.channels import Channel
from dashboard.notify.messages import incident_key
from dashboard.notify.routing import Routing
from dashboard.store.database.transactions import writing
from dashboard.store.database.write_check import write_problem
from dashboard.store.models import Alert, AttentionItem, Destination, RequestState, ToolRequest
from dashboard.store.models.alerts import AlertKind, AlertStage
from dashboard.store.models.attention import AttentionKind
from dashboard.store.models.requests import ToolRequestQuerySet
from dashboard.store.sync.status import SyncStatus, sync_status

_MAX_ITEM_AGE = timedelta(hours=1)
"""An attention item that is older than this raises no alert."""
_MAX_ALERT_AGE = timedelta(days=7)
_STOP_KINDS = (AttentionKind.FAILED, AttentionKind.OUT_OF_BUDGET, AttentionKind.NOT_STARTED)
_SYNC_KINDS = (AlertKind.BLIND, AlertKind.RECOVERED)


def needing_a_person() -> ToolRequestQuerySet:
    return ToolRequest.objects.inbox().filter(state=RequestState.PENDING, session__imported=False)


class AlertDetector:
    def __init__(self, channels: list[Channel]) -> None:
        self._groups = {channel.digest: channel.group for channel in channels}
        self._not_syncing_since: float | None = None

    def detect(self) -> None:
        sync = sync_status()
        # Without an API key, not syncing is expected. A failing database has an alert that needs no write.
        if not sync.problem or not has_key() or write_problem():
            self._not_syncing_since = None
        elif self._not_syncing_since is None:
            self._not_syncing_since = time.monotonic()
        alert_after = settings.THREADBOARD_NOTIFY_BLIND_AFTER
        is_not_syncing = (
            self._not_syncing_since is not None and time.monotonic() - self._not_syncing_since >= alert_after
        )
        alerts: list[Alert] = []
        groups = {each: self._groups[each.pk] for each in Destination.objects.filter(pk__in=self._groups)}
        routing = Routing({group for destination, group in groups.items() if group and not destination.problem})
        for destination, group in groups.items():
            if not group:
                alerts += [*_sync_alerts(destination, sync, is_not_syncing), *_needing_attention(destination)]
            alerts += [*_waiting(destination, group, routing), *_reminders(destination)]
        if alerts:
            with writing():
                Alert.objects.bulk_create(alerts, ignore_conflicts=True)


def forget_old() -> None:
    """Removes the alerts that could not be raised again. Sync alerts stay, since each one's key names the last."""
    old = Alert.objects.filter(raised_at__lt=timezone.now() - _MAX_ALERT_AGE).exclude(kind__in=_SYNC_KINDS)
    with writing():
        old.filter(Q(has_ended=True) | Q(request_id=None, item_id=None)).delete()


def _waiting(destination: Destination, group: str, routing: Routing) -> Iterator[Alert]:
    entered_by = timezone.now() - timedelta(seconds=settings.THREADBOARD_NOTIFY_AFTER)
    raised = destination.alerts.filter(request_id=OuterRef("pk"), has_ended=False)
    requests = needing_a_person().filter(~Exists(raised), due_at__lte=entered_by)
    requests = requests.select_related("session").defer("raw_call", "session__raw")
    for request in filter(partial(routing.is_for, group), requests):
        yield Alert(
            destination=destination,
            key=f"request:{request.pk}",
            # A group's incident can end first, and must not close the others in a pager that they share.
            incident=incident_key(AlertKind.WAITING, request.session_id, request.call_id, request.kind, group),
            kind=AlertKind.WAITING,
            request_id=request.pk,
            session_id=request.session_id,
            detail=request.session.name_in_alerts,
        )


def _reminders(destination: Destination) -> Iterator[Alert]:
    if not (seconds := settings.THREADBOARD_NOTIFY_REMIND_AFTER):
        return
    current = destination.alerts.filter(has_ended=False)
    reminded = current.filter(request_id=OuterRef("request_id"), stage=AlertStage.REMINDER)
    overdue = current.filter(~Exists(reminded), raised_at__lte=timezone.now() - timedelta(seconds=seconds))
    for alert in overdue.filter(request_id__in=needing_a_person().values("pk")):
        same = {name: getattr(alert, name) for name in ("incident", "kind", "request_id", "session_id", "detail")}
        yield Alert(destination=destination, key=f"reminder:{alert.request_id}", stage=AlertStage.REMINDER, **same)


def _needing_attention(destination: Destination) -> Iterator[Alert]:
    now = timezone.now()
    earliest = max(destination.added_at, now - _MAX_ITEM_AGE)
    # A stop can be found long after it happened. Other items describe the time at which they are raised.
    is_new = Q(since__gte=earliest) | Q(~Q(kind__in=_STOP_KINDS), raised_at__gte=earliest)
    raised = destination.alerts.filter(item_id=OuterRef("pk"))
    is_back = Q(Exists(raised)) | Q(snoozed_until__gte=earliest)
    items = AttentionItem.objects.open(now).filter(is_new | is_back, ~Exists(raised.filter(has_ended=False)))
    for item in items.exclude(session__imported=True).select_related("session").defer("session__raw"):
        kind = AlertKind.SUBAGENT_FAILED if item.kind == AttentionKind.FAILED and item.thread_id else item.kind
        yield Alert(
            destination=destination,
            key=f"item:{item.pk}",
            incident=incident_key(kind, item.cause),
            kind=kind,
            item_id=item.pk,
            session_id=item.session_id or "",
            detail=item.session.name_in_alerts if item.session else item.summary,
        )


def _sync_alerts(destination: Destination, sync: SyncStatus, is_not_syncing: bool) -> Iterator[Alert]:
    last = destination.alerts.filter(kind__in=_SYNC_KINDS).order_by("pk").last()
    key = f"after:{last.pk if last else 0}"
    if last and last.kind == AlertKind.BLIND:
        # A follower that has just started reports no problem, so wait for a successful poll.
        if not sync.problem and sync.synced_at and sync.synced_at > last.raised_at:
            yield Alert(destination=destination, key=key, incident=last.incident, kind=AlertKind.RECOVERED)
    elif is_not_syncing:
        incident = incident_key("not_syncing")
        yield Alert(destination=destination, key=key, incident=incident, kind=AlertKind.BLIND, detail=sync.problem)
