"""A session's page holds few long events at once, and its updates read only what changed."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.store.ingest import catalog
from dashboard.store.models import Session
from dashboard.store.sync.status import mark_watched
from dashboard.web.transcript.live import TraceView
from tests.support.events import call, event, message, result, store
from tests.support.memory import with_peak_bytes

LENGTH = 200_000


def test_a_page_of_long_results_holds_few_at_once(viewer):
    calls = [call() for _ in range(30)]
    store("sesn_1", *calls, *(result(each, "It broke\n" + "x " * (LENGTH // 2), is_error=True) for each in calls))
    viewer.get("/sessions/sesn_1/?show=tools")  # Compiles the templates.
    page, peak = with_peak_bytes(lambda: viewer.get("/sessions/sesn_1/?show=tools").text)
    assert page.count("It broke") == len(calls)
    assert peak < 15 * LENGTH


@pytest.fixture
def update(db):
    """Gives what an open page gets next."""
    store("sesn_1", message())
    view, cursor = TraceView("sesn_1", "", can_decide=True), 0

    def update():
        nonlocal cursor
        latest = view.since(cursor, view.head())
        cursor = latest.cursor
        return "".join(latest.swaps)

    update()
    return update


def test_a_message_takes_three_queries(update):
    store("sesn_1", said := message())
    with CaptureQueriesContext(connection) as queries:
        assert said["id"] in update()
    assert len(queries) == 3


def test_the_header_follows_metadata_and_an_environment_that_changed_between_messages(update):
    Session.objects.update(environment_id="env_1")
    mark_watched("sesn_1")
    store("sesn_1", message())
    catalog.record_environments([{"id": "env_1", "name": "Staging"}])
    store("sesn_1", message())
    assert "Staging" in update()
    store("sesn_1", event("session.updated", metadata={"team": "payments"}))
    assert "payments" in update()
