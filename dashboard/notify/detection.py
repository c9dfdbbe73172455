"""Raises alerts. Any number of processes may do so at once: an alert's key is unique."""

import time
from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.utils import timezone

from dashboard.actions.remote.gateway import has_key
from dashboard.store.database.transactions import writing
from dashboard.store.database.write_check import write_problem
from dashboard.store.models import Alert, Destination, RequestState, Session, ToolRequest
from dashboard.store.models.alerts import AlertKind
from dashboard.store.models.requests import ToolRequestQuerySet
from dashboard.store.sync.status import SyncStatus, sync_status
from dashboard.trace.fields import to_stamp
from dashboard.trace.status import State

_MAX_STOP_AGE = timedelta(hours=1)
"""A session that stopped longer ago than this raises no alert."""
_MAX_ALERT_AGE = timedelta(days=7)
_KIND_OF_STATE: dict[str, AlertKind] = {State.FAILED: AlertKind.FAILED, State.OUT_OF_BUDGET: AlertKind.OUT_OF_BUDGET}
_SYNC_KINDS = (AlertKind.BLIND, AlertKind.RECOVERED)


def needing_a_person() -> ToolRequestQuerySet:
    return ToolRequest.objects.inbox().filter(state=RequestState.PENDING, session__imported=False)


class AlertDetector:
    def __init__(self, digests: list[str]) -> None:
        self._digests = digests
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
        for destination in Destination.objects.filter(pk__in=self._digests):
            alerts += [*_sync_alerts(destination, sync, is_not_syncing), *_stopped(destination), *_waiting(destination)]
        if alerts:
            with writing():
                Alert.objects.bulk_create(alerts, ignore_conflicts=True)


def forget_old() -> None:
    """Removes the alerts that could not be raised again. Sync alerts stay, since each one's key names the last."""
    old = Alert.objects.filter(raised_at__lt=timezone.now() - _MAX_ALERT_AGE).exclude(kind__in=_SYNC_KINDS)
    with writing():
        old.exclude(request_id__in=ToolRequest.objects.open().values("pk")).delete()


def _waiting(destination: Destination) -> Iterator[Alert]:
    entered_by = timezone.now() - timedelta(seconds=settings.THREADBOARD_NOTIFY_AFTER)
    raised = destination.alerts.filter(request_id=OuterRef("pk"))
    for pk in needing_a_person().filter(~Exists(raised), due_at__lte=entered_by).values_list("pk", flat=True):
        yield Alert(destination=destination, key=f"request:{pk}", kind=AlertKind.WAITING, request_id=pk)


def _stopped(destination: Destination) -> Iterator[Alert]:
    since = to_stamp(max(destination.added_at, timezone.now() - _MAX_STOP_AGE))
    sessions = Session.objects.filter(state__in=_KIND_OF_STATE, stop_stamp__gte=since, imported=False).defer("raw")
    by_key = {f"session:{session.pk}:{session.stop_stamp}": session for session in sessions}
    raised = set(destination.alerts.filter(key__in=by_key).values_list("key", flat=True))
    for key, session in by_key.items():
        if key not in raised:
            kind = _KIND_OF_STATE[session.state]
            yield Alert(
                destination=destination, key=key, kind=kind, session_id=session.pk, detail=session.name_in_alerts
            )


def _sync_alerts(destination: Destination, sync: SyncStatus, is_not_syncing: bool) -> Iterator[Alert]:
    last = destination.alerts.filter(kind__in=_SYNC_KINDS).order_by("pk").last()
    key = f"after:{last.pk if last else 0}"
    if last and last.kind == AlertKind.BLIND:
        # A follower that has just started reports no problem, so wait for a successful poll.
        if not sync.problem and sync.synced_at and sync.synced_at > last.raised_at:
            yield Alert(destination=destination, key=key, kind=AlertKind.RECOVERED)
    elif is_not_syncing:
        yield Alert(destination=destination, key=key, kind=AlertKind.BLIND, detail=sync.problem)
