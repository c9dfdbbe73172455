"""What a freeze covers, and what it does to the rules and the pages. tests/follower has its interrupts."""

import pytest

from dashboard.actions import decisions, freezes
from dashboard.actions.access import people
from dashboard.actions.errors import Conflict
from dashboard.store.approvals import deliveries
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Environment, Freeze, Session
from tests.rules.test_enforcing import S, decided, enforce, rule
from tests.support.events import ask, discover, event, idle, running, store, thread_created
from tests.web.reading import words

__all__ = ["enforce"]
pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({}, {"lead", "team", "prod"}),
        ({"agent": "deployer"}, {"team", "prod"}),
        ({"environment_id": "env_prod"}, {"prod"}),
        ({"agent": "lead", "environment_id": "env_prod"}, set()),
    ],
)
def test_a_freeze_covers_these_sessions(api, terms, expected):
    discover("prod", agent={"name": "deployer"}, environment_id="env_prod", status="running")
    store("team", running(), thread_created("sthr_1", "deployer"))
    ended = event("session.thread_status_terminated", session_thread_id="sthr_2")
    store("lead", running(), thread_created("sthr_2", "deployer"), ended)
    store("resting", idle())
    created = api.post("/freezes", {"reason": "Bad rollout", **terms})
    assert (created.status_code, api.rows("/freezes")) == (201, [created.json()])
    assert {each["session_id"] for each in created.json()["not_stopped"]} == expected


@pytest.mark.parametrize("body", [{"reason": " "}, {"reason": "x" * 501}, {"reason": "Bad", "agent": ""}, {}])
def test_a_bad_freeze_is_refused(api, body):
    assert api.post("/freezes", body).status_code == 422
    assert not Freeze.objects.exists()


def test_allow_rules_wait_for_the_lift_and_nothing_claims_otherwise(api, approver, enforce):
    rule("allow", input={"command": "ls"})
    rule("deny", input={"command": "rm *"})
    store(S, allowed := ask(), denied := ask(input={"command": "rm x"}))
    freeze_id = api.post("/freezes", {"reason": "Bad rollout", "agent": "lead"}).json()["id"]
    enforce()
    assert (decided(allowed), decided(denied)) == ("asks", "deny")

    def verdict(**about):
        return api.post("/rules/check", {"tool": "bash", "input": {"command": "ls"}, **about}).json()["verdict"]

    assert (verdict(agent="lead"), verdict(session_id=S), verdict(agent="other")) == ("person", "person", "allow")
    assert api.post("/rules/backtest", {"name": "All", "action": "allow", "tool": "bash"}).json()["decided_now"] == []
    page = words(approver.get("/").text)
    assert ("A freeze suspends" in page, "Covered by" in page) == (True, False)

    assert [api.client.delete(f"/api/v1/freezes/{freeze_id}").status_code for _ in range(2)] == [204, 404]
    enforce()
    assert decided(allowed) == "allow"
    assert AuditEntry.objects.filter(action__startswith="freeze.", actor_name="operator").count() == 2


def test_a_rule_that_judged_before_the_freeze_cannot_claim_the_call():
    store(S, asked := ask())
    freezes.create(people.COMMAND_LINE, "Bad rollout")
    with pytest.raises(Conflict, match="frozen"):
        decisions.decide(Actor("rule", "All"), S, asked["id"], "allow")


@pytest.mark.parametrize(
    ("actor", "result", "frozen", "is_sent"),
    [
        (Actor("rule", "All"), "allow", "lead", False),
        (Actor("rule", "All"), "allow", "other", True),
        (Actor("rule", "All"), "deny", "lead", True),
        (people.COMMAND_LINE, "allow", "lead", True),
    ],
)
def test_a_rules_approval_that_waits_to_be_sent_is_taken_back(actor, result, frozen, is_sent):
    store(S, asked := ask())
    Session.objects.update(follower="us")
    request = decisions.decide(actor, S, asked["id"], result)
    [decision] = deliveries.outstanding("us")
    freezes.create(people.COMMAND_LINE, "Bad rollout", frozen)
    assert deliveries.begin(decision, "us") == is_sent
    request.refresh_from_db()
    assert (request.state, "freeze" in request.problem) == (("sending", False) if is_sent else ("pending", True))


def test_every_page_says_who_and_why_and_a_workflow_run_is_named(approver, viewer):
    Environment.objects.create(pk="env_prod", name="production")
    discover(S, environment_id="env_prod")
    store(S, event("workflow_run.created", workflow_run_id="wrun_1"), idle())
    values = {"subject": "environment_id:env_prod", "reason": "<b>Bad</b>"}
    assert viewer.post("/freezes/new/", values).status_code == 403
    approver.post("/freezes/new/", values)
    banner = "approver froze the environment production : <b>Bad</b> 1 session has not stopped"
    assert banner in words(viewer.get("/audit/").text)
    page = words(viewer.get("/freezes/").text)
    assert ("does not stop a workflow run" in page, "Lift" in page) == (True, False)
    approver.post(f"/freezes/{Freeze.objects.get().pk}/lift/")
    assert "froze" not in words(viewer.get("/").text)
