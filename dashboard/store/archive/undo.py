"""Undoes a failed addition to an imported session, which takes several transactions and so cannot be rolled back."""

from django.db.models import Max

from dashboard.store.archive import retention
from dashboard.store.database.transactions import writing
from dashboard.store.ingest.context import index_metadata
from dashboard.store.models import Event, Session
from dashboard.trace.events import QUEUED


class ImportUndo:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._last_event = session.events.aggregate(last=Max("pk"))["last"] or 0
        self._threads = list(session.threads.all())
        self._requests = list(session.requests.all())
        self._queued = list(session.events.filter(position=QUEUED))

    def restore(self) -> None:
        session = self._session
        added = Event.objects.filter(session=session, session__imported=True, pk__gt=self._last_event)
        while retention.remove_events(added):
            pass
        with writing():
            if Session.objects.select_for_update().filter(pk=session.pk, imported=True).only("pk").first():
                session.threads.exclude(pk__in=[thread.pk for thread in self._threads]).delete()
                session.requests.exclude(pk__in=[request.pk for request in self._requests]).delete()
                # The calls' outcomes may rest on the removed events.
                session.derived_change = min(session.derived_change, 0)
                for row in (session, *self._threads, *self._requests, *self._queued):
                    row.save()
                index_metadata(session, replacing=True)
