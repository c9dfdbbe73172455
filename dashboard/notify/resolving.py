"""Ends the alerts whose request or attention item no longer needs a person, or the destination's group."""

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from dashboard.notify.channels import Channel
from dashboard.notify.detection import needing_a_person
from dashboard.notify.routing import Routing
from dashboard.runtime.grouping import group_by
from dashboard.store.long_json import defer_long, with_long
from dashboard.store.models import Alert, AttentionItem, ToolRequest
from dashboard.store.models.alerts import AlertStage


def outdated(channel: Channel) -> QuerySet[Alert]:
    current = Alert.objects.filter(destination=channel.digest, has_ended=False)
    # A decision on its way can fail and bring the card back, so its request still counts as open.
    request = ToolRequest.objects.inbox().filter(pk=OuterRef("request_id"))
    item = AttentionItem.objects.open(timezone.now()).filter(pk=OuterRef("item_id"))
    is_over = Q(~Exists(request), request_id__isnull=False) | Q(~Exists(item), item_id__isnull=False)
    if channel.group:
        routing, alerted = Routing(()), needing_a_person().filter(pk__in=current.values("request_id"))
        waiting = map(with_long, defer_long(alerted))
        is_over |= Q(request_id__in=[each.pk for each in waiting if not routing.is_for(channel.group, each)])
    return current.filter(is_over)


def end(alerts: QuerySet[Alert], digest: str) -> None:
    """Call it with the destination's claim, so that none of them is being sent."""
    for incident, ended in group_by(alerts.order_by("pk"), lambda alert: alert.incident).items():
        Alert.objects.filter(pk__in=[alert.pk for alert in ended]).update(has_ended=True, is_done=True)
        if not any(alert.was_sent for alert in ended):
            continue
        # While other items of the same cause are open, it falls to the last of them to resolve the incident.
        if not Alert.objects.filter(destination=digest, incident=incident, has_ended=False).update(was_sent=True):
            Alert.objects.bulk_create(_resolution(alert) for alert in ended if alert.stage == AlertStage.RAISED)


def _resolution(alert: Alert) -> Alert:
    same = {
        name: getattr(alert, name) for name in ("destination_id", "key", "incident", "kind", "session_id", "detail")
    }
    return Alert(**same, stage=AlertStage.RESOLVED, has_ended=True)
