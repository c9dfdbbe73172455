"""Records whether sending to each configured URL works."""

import logging
from concurrent.futures import wait

from django.conf import settings
from django.utils import timezone

from dashboard.notify import wording
from dashboard.notify.channels import NO_ANSWER, SEND_SECONDS, Channel, configured
from dashboard.runtime import bus
from dashboard.store.database.transactions import announce, writing
from dashboard.store.models import Destination

logger = logging.getLogger(__name__)

_DEFAULT_URL = "http://127.0.0.1:8000"


def register(channels: list[Channel]) -> None:
    served = {"served_url": settings.SERVED_URL} if settings.SERVED_URL else {}
    with writing():
        for channel in channels:
            Destination.objects.update_or_create(pk=channel.digest, defaults=served)


def origin(channel: Channel) -> str:
    """Where the links in its alerts lead."""
    return settings.THREADBOARD_URL or Destination.objects.get(pk=channel.digest).served_url or _DEFAULT_URL


def record(channel: Channel, problem: str) -> None:
    if problem:
        logger.warning("Alert destination %s: %s", channel.name, problem)
    outcome = {"failed_at" if problem else "sent_at": timezone.now()}
    with writing():
        Destination.objects.filter(pk=channel.digest).update(problem=problem, **outcome)
        announce(bus.SYNC)


def delivery_states() -> list[tuple[Channel, Destination]]:
    """Each configured URL with its delivery state. Makes no query when no URL is set."""
    channels = configured()
    stored = Destination.objects.in_bulk([channel.digest for channel in channels])
    return [(channel, stored.get(channel.digest) or Destination()) for channel in channels]


def failing() -> list[Channel]:
    return [channel for channel, destination in delivery_states() if destination.problem]


def send_test(sender: str) -> dict[Channel, str]:
    """Sends to all at once, and gives each one's problem, or empty text where the message was taken."""
    register(channels := configured())
    sending = {channel: channel.send(wording.test_message(sender, origin(channel))) for channel in channels}
    wait(sending.values(), SEND_SECONDS)
    problems = {channel: outcome.result() if outcome.done() else NO_ANSWER for channel, outcome in sending.items()}
    for channel, problem in problems.items():
        record(channel, problem)
    with writing():  # End the retry pause of the destinations that work.
        working = [channel.digest for channel, problem in problems.items() if not problem]
        Destination.objects.filter(pk__in=working).update(quiet_until=None)
    return problems
