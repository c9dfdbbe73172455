"""Hands a destination's alerts to one process at a time, and records how the sending went."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import F, Max, Min, Q, QuerySet
from django.utils import timezone

from dashboard.notify import destinations, messages, resolving, wording
from dashboard.notify.channels import SEND_SECONDS, Channel
from dashboard.store.database.transactions import writing
from dashboard.store.models import Alert, Destination, RequestState, ToolRequest
from dashboard.store.models.alerts import AlertStage

BURST_GAP = timedelta(seconds=2)
"""A burst has ended when nothing has been added for this long."""
MAX_GATHERING_TIME = timedelta(seconds=6)
RESOLVED_DELAY = timedelta(minutes=1)
"""Where people read the messages, what is resolved waits this long for another message to go with."""
PAUSE = timedelta(seconds=5)
RETRY_PAUSES = tuple(timedelta(seconds=seconds) for seconds in (3, 10, 30, 120, 600))
_CLAIM = timedelta(seconds=3 * SEND_SECONDS)


@dataclass(frozen=True)
class AlertBatch:
    alert_ids: list[int]
    message: messages.Message


def claim(channel: Channel) -> AlertBatch | None:
    """What to send now, if anything. Call `settle` afterwards, or the claim expires and it is sent again."""
    now, is_pager = timezone.now(), channel.is_pager
    # A decision on its way can fail and bring the card back, so its alert is held and not dropped.
    being_answered = ToolRequest.objects.filter(state=RequestState.SENDING).values("pk")
    unsent = Alert.objects.filter(destination=channel.digest, is_done=False).exclude(request_id__in=being_answered)
    outdated = resolving.outdated(channel)  # Before the write lock, since it may judge calls by the rules.
    if not (_is_due(unsent, channel) or outdated.exists()):
        return None
    destination = Destination.objects.filter(pk=channel.digest)
    free = destination.exclude(Q(claimed_until__gt=now) | Q(quiet_until__gt=now))
    if not free.exists():
        return None
    with writing():
        if not free.update(claimed_until=now + _CLAIM):
            return None
        resolving.end(outdated, channel.digest)
        if not (_is_due(unsent, channel) and (alerts := list(unsent.order_by("pk")))):
            destination.update(claimed_until=None)
            return None
        if is_pager:
            alerts = wording.by_incident(alerts)[0]
            # A try that seems to fail may still open an incident, and a pager ignores the end of one that it lacks.
            Alert.objects.filter(pk__in=[alert.pk for alert in alerts]).update(was_sent=True)
        message = wording.compose(alerts, destinations.origin(channel), channel.group)
        return AlertBatch([alert.pk for alert in alerts], message)


def _is_due(unsent: QuerySet[Alert], channel: Channel) -> bool:
    can_wait = Q(pk=None) if channel.is_read_by_program else Q(stage=AlertStage.RESOLVED)
    raised = unsent.aggregate(
        oldest=Min("raised_at"), first=Min("raised_at", filter=~can_wait), last=Max("raised_at", filter=~can_wait)
    )
    if raised["first"]:
        return bool(timezone.now() >= min(raised["last"] + BURST_GAP, raised["first"] + MAX_GATHERING_TIME))
    return bool(raised["oldest"] and timezone.now() >= raised["oldest"] + RESOLVED_DELAY)


def settle(channel: Channel, batch: AlertBatch, problem: str) -> None:
    alerts = Alert.objects.filter(pk__in=batch.alert_ids)
    pause = timedelta() if channel.is_pager else PAUSE
    with writing():
        alerts.update(tries=F("tries") + 1)
        if problem:
            alerts.filter(tries__gt=len(RETRY_PAUSES)).update(is_done=True)
        else:
            alerts.update(is_done=True, was_sent=True)
        tries = alerts.filter(is_done=False).aggregate(most=Max("tries"))["most"]
        quiet_until = timezone.now() + (RETRY_PAUSES[tries - 1] if tries else pause)
        Destination.objects.filter(pk=channel.digest).update(claimed_until=None, quiet_until=quiet_until)
        destinations.record(channel, problem)
