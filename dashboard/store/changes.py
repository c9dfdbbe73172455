"""Raises a session's change number, by which open pages learn what they have missed."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import F

from dashboard import bus
from dashboard.store.models import Session
from dashboard.store.transactions import announce, writing


@contextmanager
def changing(session_id: str) -> Iterator[Session]:
    """A transaction that holds the session's row. Give each row that changes the session's new `change`."""
    with writing():
        Session.objects.filter(pk=session_id).update(change=F("change") + 1)
        yield Session.objects.defer("raw").get(pk=session_id)
        announce(bus.session_topic(session_id), bus.SESSIONS)
