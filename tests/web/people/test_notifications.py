from datetime import timedelta

from django.db.models import F

from dashboard.store.models import ToolRequest
from tests.support.events import ask, store


def test_a_browser_hears_of_a_request_only_after_the_grace_period(approver, settings):
    settings.THREADBOARD_NOTIFY_AFTER = 600
    store("sesn_1", ask())
    early = approver.get("/alerts/waiting/").json()
    assert early["requests"] == []
    assert early["next_in"] > 0
    ToolRequest.objects.update(due_at=F("due_at") - timedelta(seconds=600))
    late = approver.get("/alerts/waiting/").json()
    assert ([request["title"] for request in late["requests"]], late["next_in"]) == (["Approval needed"], None)
