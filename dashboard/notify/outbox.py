"""Hands a destination's alerts to one process at a time, and records how the sending went."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import F, Max, Min, Q
from django.utils import timezone

from dashboard.notify import destinations, messages
from dashboard.notify.channels import SEND_SECONDS, Channel
from dashboard.notify.detection import needing_a_person
from dashboard.store.database.transactions import writing
from dashboard.store.models import Alert, Destination, RequestState, ToolRequest

BURST_GAP = timedelta(seconds=2)
"""A burst has ended when nothing has been added for this long."""
MAX_GATHERING_TIME = timedelta(seconds=6)
PAUSE = timedelta(seconds=5)
RETRY_PAUSES = tuple(timedelta(seconds=seconds) for seconds in (3, 10, 30, 120, 600))
_CLAIM = timedelta(seconds=3 * SEND_SECONDS)


@dataclass(frozen=True)
class AlertBatch:
    alert_ids: list[int]
    message: messages.Message


def claim(channel: Channel) -> AlertBatch | None:
    """What to send now, if anything. Call `settle` afterwards, or the claim expires and it is sent again."""
    now = timezone.now()
    # A decision on its way can fail and bring the card back, so its alert is held and not dropped.
    being_answered = ToolRequest.objects.filter(state=RequestState.SENDING).values("pk")
    unsent = Alert.objects.filter(destination=channel.digest, is_done=False).exclude(request_id__in=being_answered)
    raised = unsent.aggregate(first=Min("raised_at"), last=Max("raised_at"))
    if not raised["first"] or now < min(raised["last"] + BURST_GAP, raised["first"] + MAX_GATHERING_TIME):
        return None
    destination = Destination.objects.filter(pk=channel.digest)
    free = destination.exclude(Q(claimed_until__gt=now) | Q(quiet_until__gt=now))
    if not free.exists():
        return None
    with writing():
        if not free.update(claimed_until=now + _CLAIM):
            return None
        unsent.exclude(request_id=None).exclude(request_id__in=needing_a_person().values("pk")).update(is_done=True)
        if not (alerts := list(unsent.order_by("pk"))):
            destination.update(claimed_until=None)
            return None
        return AlertBatch([alert.pk for alert in alerts], messages.compose(alerts, destinations.origin(channel)))


def settle(channel: Channel, batch: AlertBatch, problem: str) -> None:
    alerts = Alert.objects.filter(pk__in=batch.alert_ids)
    with writing():
        alerts.update(tries=F("tries") + 1)
        (alerts.filter(tries__gt=len(RETRY_PAUSES)) if problem else alerts).update(is_done=True)
        tries = alerts.filter(is_done=False).aggregate(most=Max("tries"))["most"]
        quiet_until = timezone.now() + (RETRY_PAUSES[tries - 1] if tries else PAUSE)
        Destination.objects.filter(pk=channel.digest).update(claimed_until=None, quiet_until=quiet_until)
        destinations.record(channel, problem)
