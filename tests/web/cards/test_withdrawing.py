from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.automation.enforcing import Enforcer
from dashboard.store.approvals import deliveries
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Policy, Rule, Session, ToolRequest
from tests.support.clients import Api
from tests.support.events import ask, confirm, custom_call, discover, store
from tests.web.reading import buttons, words

S, DEV1 = "sesn_1", Actor("user", "dev1", role="admin")


@pytest.fixture(autouse=True)
def session(db):
    discover(S)
    Session.objects.update(follower="us")


@pytest.fixture
def denied():
    store(S, asked := ask())
    decisions.decide(DEV1, S, asked["id"], "deny", "Not today")
    return asked


def page_of(call):
    return f"/sessions/{S}/requests/{call['id']}/"


def delete_decision(call, role="approver"):
    return Api("dev2", role).client.delete(f"/api/v1{page_of(call)}decision")


def test_a_withdrawn_card_waits_again_with_its_text_and_the_audit_says_who(approver, denied):
    assert "Withdraw" in words(approver.get(page_of(denied)).text)
    page = approver.post(page_of(denied) + "withdrawal/", follow=True).text
    assert buttons(page) == ["Deny", "Approve"]
    assert 'value="Not today"' in page
    assert "Withdraw" not in words(page)
    assert "Denial withdrawn by approver" in words(approver.get("/audit/").text)

    store(S, confirm(denied))
    page = words(approver.get(page_of(denied)).text)
    assert "Approved outside Threadboard" in page
    assert "did not count" not in page


def test_a_withdrawal_in_json_gives_the_pending_request_and_stops_the_sender(denied):
    [decision] = deliveries.outstanding("us")
    response = delete_decision(denied)
    assert response.status_code == 200
    assert {"state": "pending", "result": None, "decided_by": None}.items() <= response.json().items()
    entry = AuditEntry.objects.get(action="request.withdrawn")
    assert (entry.actor_name, entry.details["result"], entry.details["decided_by"]) == ("dev2", "deny", "dev1")
    assert not deliveries.begin(decision, "us")
    decisions.decide(DEV1, S, denied["id"], "allow")
    assert not deliveries.begin(decision, "us")


def test_a_custom_tools_result_is_withdrawn_and_its_approval_stays():
    store(S, asked := custom_call(permission="ask"), confirm(asked))
    decisions.answer(DEV1, S, asked["id"], "Shipped")
    assert delete_decision(asked).status_code == 200
    assert dict(ToolRequest.objects.values_list("kind", "state")) == {"confirmation": "answered", "result": "pending"}


@pytest.mark.parametrize("delivery", ["in_flight", "slow", "unknown", "failed", "accepted"])
def test_a_decision_that_may_have_left_cannot_be_withdrawn(approver, denied, delivery):
    ToolRequest.objects.update(delivery=delivery)
    assert "Withdraw" not in words(approver.get(page_of(denied)).text)
    assert delete_decision(denied).status_code == 409
    assert ToolRequest.objects.get().state == "sending"


@pytest.mark.parametrize(("known", "answered", "status"), [(False, False, 404), (True, False, 409), (True, True, 409)])
def test_a_call_without_an_unsent_decision_has_nothing_to_withdraw(known, answered, status):
    asked = ask()
    store(S, *[asked] * known, *[confirm(asked)] * answered)
    assert delete_decision(asked).status_code == status
    assert not AuditEntry.objects.filter(action="request.withdrawn").exists()


def test_a_viewer_cannot_withdraw(viewer, denied):
    assert "Withdraw" not in words(viewer.get(page_of(denied)).text)
    assert viewer.post(page_of(denied) + "withdrawal/").status_code == 403
    assert delete_decision(denied, "viewer").status_code == 403
    assert ToolRequest.objects.get().state == "sending"


@pytest.mark.parametrize("first", ["user", "rule", "deadline"])
def test_neither_a_rule_nor_the_deadline_decides_a_withdrawn_call_at_once(first):
    Rule.objects.create(name="Allow all", action="allow", tool="*")
    store(S, asked := ask())
    long_ago = timezone.now() - timedelta(hours=1)
    ToolRequest.objects.update(due_at=long_ago)
    Policy.objects.create(pk=1, deadline_seconds=600)
    Policy.objects.update(changed_at=long_ago, answerable_at=timezone.now())
    decisions.decide(Actor(first, "someone", role="admin"), S, asked["id"], "deny")
    decisions.withdraw(DEV1, S, asked["id"])
    Enforcer("us").enforce()
    assert ToolRequest.objects.inbox().get().state == "pending"
    assert Session.objects.get().waiting == 1
