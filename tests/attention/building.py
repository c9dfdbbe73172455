"""Events and a clock for the tests of detection."""

from datetime import timedelta

from django.utils import timezone

from dashboard.attention import decisions
from dashboard.attention.detector import CONFIRM_AFTER, Detector
from dashboard.store.models import AttentionItem, AttentionSettings, Follower, Session
from tests.support import events
from tests.support.events import call, event, result

S = "sesn_1"


def step(command="pytest", output="1 failed in 0.31s", is_error=True):
    return [called := call(input={"command": command}), result(called, output, is_error)]


def loop(times=5, **fields):
    return [each for _ in range(times) for each in step(**fields)]


def usage(cents):
    return event("session.usage", usage={"list_cost": {"amount": str(cents), "currency": "USD"}})


def error(message, type="mcp_authentication_failed_error"):
    return event("session.error", error={"type": type, "message": message, "retry_status": {"type": "exhausted"}})


class World:
    """A follower that has read everything, and a time that moves only when told."""

    def __init__(self, monkeypatch):
        self.now = events.START
        monkeypatch.setattr(timezone, "now", lambda: self.now)
        AttentionSettings.objects.create(pk=1, watching_since=self.now)
        Follower.objects.create(pk="us", alive_until=self.now + timedelta(days=365))
        self.restart()

    def restart(self):
        self._detector = Detector("us")

    def store(self, *new, session=S, log=""):
        """Stamps the events with the present time."""
        for each in new:
            self.now += timedelta(milliseconds=1)
            each["processed_at"] = self.now.isoformat()
        events.store(session, *new, log=log)
        Session.objects.filter(pk=session).update(follower="us")

    def wait(self, **time):
        self.now += timedelta(**time)

    def items(self):
        list(self._detector.steps())
        self.now += CONFIRM_AFTER
        list(self._detector.steps())
        decisions.check_undelivered()
        return list(AttentionItem.objects.open(self.now))

    def kinds(self):
        return [item.kind for item in self.items()]
