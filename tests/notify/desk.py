from django.db.models import F
from django.utils import timezone

from dashboard.notify import channels, destinations, detection, outbox
from dashboard.store.attention.items import raise_item
from dashboard.store.models import Alert, Destination
from tests.support.events import discover


class Desk:
    """The loop's steps, taken one at a time."""

    def __init__(self, receiver):
        self.receiver = receiver
        [self.channel] = channels.configured()
        destinations.register([self.channel])
        self.detector = detection.AlertDetector([self.channel])

    def deliver(self):
        """Returns what arrived, if anything did, and ends the pause that follows."""
        self.detector.detect()
        if not (batch := outbox.claim(self.channel)):
            return None
        outbox.settle(self.channel, batch, self.channel.send(batch.message).result(30))
        assert self.channel.is_pager or outbox.claim(self.channel) is None
        Destination.objects.update(quiet_until=None)
        return self.receiver.received[-1]


def needs_attention(session_id, kind="failed", **fields):
    discover(session_id)
    fields = {"summary": "It ran `cat secrets`.", "since": timezone.now(), **fields}
    return raise_item(f"{kind}:{session_id}", kind=kind, session_id=session_id, **fields)


def age_alerts(by):
    Alert.objects.update(raised_at=F("raised_at") - by)
