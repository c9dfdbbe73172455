import pytest

from dashboard.actions import combined, decisions, rules
from dashboard.automation.enforcing import DEADLINE
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Rule, ToolRequest
from tests.rules.test_deadline import world
from tests.rules.test_enforcing import S, decided, enforce, rule
from tests.support.clients import Api
from tests.support.events import ask, custom_call, store
from tests.web.reading import words

__all__ = ["enforce", "world"]
pytestmark = pytest.mark.django_db

DEV1, DEV2 = (Actor("user", name, role="approver") for name in ("dev1", "dev2"))


@pytest.fixture
def held(enforce):
    store(S, asked := ask())
    decisions.hold(DEV1, S, asked["id"], "Asking <the> DBA")
    return asked


def route_of(call):
    return f"/sessions/{S}/requests/{call['id']}/"


def put_hold(api, call, note):
    return api.client.put(f"/api/v1{route_of(call)}hold", {"note": note}, content_type="application/json")


def test_only_the_holder_decides_until_another_approver_releases_it(held):
    dev2, decision = Api("dev2", "approver"), route_of(held) + "decision"
    assert dev2.rows("/requests")[0]["hold"] == {"by": "dev1", "note": "Asking <the> DBA"}
    refused = dev2.post(decision, {"result": "allow"})
    assert (refused.status_code, "dev1 holds this call" in refused.json()["detail"]) == (409, True)
    assert put_hold(dev2, held, "Mine now").status_code == 409
    for _ in range(2):
        assert dev2.client.delete(f"/api/v1{route_of(held)}hold").json()["hold"] is None
    entry = AuditEntry.objects.get(action="request.released")
    assert (entry.actor_name, entry.details["held_by"]) == ("dev2", "dev1")
    assert dev2.post(decision, {"result": "allow"}).status_code == 202
    assert put_hold(dev2, held, "Too late").status_code == 409


@pytest.mark.parametrize(("note", "status"), [(" ", 422), ("x" * 501, 422), ("nul \0 and \ud800", 200)])
def test_a_note_is_checked_and_a_repeat_is_audited_once(api, note, status):
    store(S, asked := ask())
    assert [put_hold(api, asked, note).status_code for _ in range(2)] == [status] * 2
    assert AuditEntry.objects.filter(action="request.held").count() == (status == 200)


def test_the_hold_comes_back_with_a_withdrawn_decision(held):
    assert not decisions.decide(DEV1, S, held["id"], "allow").is_held
    assert decisions.withdraw(DEV2, S, held["id"]).is_held


@pytest.mark.parametrize("actor", [DEV2, Actor("rule", "dev1"), DEADLINE])
def test_a_hold_made_just_before_the_claim_stops_it(monkeypatch, actor):
    store(S, asked := ask())
    monkeypatch.setattr(decisions, "require_own_workspace", lambda: decisions.hold(DEV1, S, asked["id"], "Wait"))
    with pytest.raises(decisions.Held):
        decisions.decide(actor, S, asked["id"], "deny")


@pytest.mark.parametrize("action", ["allow", "deny"])
def test_a_rule_waits_for_the_release(held, enforce, action):
    rule(action)
    enforce()
    assert decided(held) == "asks"
    decisions.release(DEV2, S, held["id"])
    enforce()
    assert decided(held) == action


def test_the_deadline_waits_and_starts_again_after_the_release(world):
    call_id = ToolRequest.objects.get().call_id
    world.serve(8)
    decisions.hold(DEV1, S, call_id, "Wait")
    world.serve(20)
    decisions.release(DEV2, S, call_id)
    world.serve(9)
    assert not world.is_denied
    world.serve(2)
    assert world.is_denied


def test_not_even_the_holder_takes_it_in_bulk_or_with_a_rule(approver):
    store(S, held := ask(), other := ask())
    approver.post(route_of(held) + "hold/", {"note": "Wait"})
    ticked = {"result": "allow", "request": list(ToolRequest.objects.values_list("pk", flat=True))}
    assert "Left out: approver holds it" in words(approver.post("/bulk/decision/", ticked, follow=True).text)
    assert (decided(held), decided(other)) == ("asks", "allow")
    holder, draft = Actor("user", "approver", role="approver"), rules.Draft(action="allow", session_id=S)
    with pytest.raises(decisions.Held):
        combined.approve_and_allow(holder, S, held["id"], [draft])
    assert not Rule.objects.exists()


def test_a_custom_tools_result_can_be_held(enforce):
    store(S, called := custom_call())
    decisions.hold(DEV1, S, called["id"], "Looking it up")
    with pytest.raises(decisions.Held):
        decisions.answer(DEV2, S, called["id"], "Shipped")
    assert decisions.answer(DEV1, S, called["id"], "Shipped").result == "ok"


def test_everyone_sees_the_note_and_a_stale_release_leaves_a_newer_hold(held, viewer, approver):
    page = words(viewer.get("/").text)
    assert ("Held by dev1 : Asking <the> DBA" in page, "Release" in page) == (True, False)
    assert approver.post(route_of(held) + "release/", {"holder": "dev3"}).status_code == 409
    assert "Held by" not in words(approver.post(route_of(held) + "release/", {"holder": "dev1"}, follow=True).text)
    audit = words(viewer.get("/audit/").text)
    assert ("Call held by dev1" in audit, "Hold released by approver" in audit) == (True, True)


def test_the_queue_marks_a_held_call_and_keeps_it_from_identical_ones(viewer, held):
    def queue():
        return words(viewer.get("/").text.partition('id="queue"')[2].partition("</ol>")[0])

    store(S, ask())
    assert (queue().count("Held"), "×2" in queue()) == (1, False)
    decisions.release(DEV2, S, held["id"])
    assert ("Held" in queue(), "×2" in queue()) == (False, True)
