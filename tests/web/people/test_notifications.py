from datetime import timedelta

from django.db.models import F

from dashboard.store.models import ToolRequest
from tests.support.events import ask, store


def test_a_browser_hears_of_a_request_only_after_the_grace_period(approver, settings):
    settings.THREADBOARD_NOTIFY_AFTER = 600
    store("sesn_1", ask())
    assert approver.get("/alerts/waiting/").json()["requests"] == []
    assert 'data-overdue="0"' in approver.get("/").text
    ToolRequest.objects.update(due_at=F("due_at") - timedelta(seconds=600))
    assert [request["title"] for request in approver.get("/alerts/waiting/").json()["requests"]] == ["Approval needed"]
    assert 'data-overdue="0"' not in approver.get("/").text
