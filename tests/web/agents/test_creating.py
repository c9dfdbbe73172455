import pytest

from dashboard.actions.remote import writes
from dashboard.simulator.transport import views
from dashboard.store.models import AuditEntry, Workspace
from dashboard.trace.dialect import Delegation, Pin, delegation_of
from tests.support.clients import Api
from tests.web.agents.conftest import both_dialects, create, sent


@both_dialects
def test_a_coordinator_delegates_to_its_pinned_roster_under_the_policies_given(rig, api, outside):
    careful, free = create(api, "careful"), create(api, "free", tools={"bash": "allow", "write": "off", "edit": "off"})
    create(api, "bystander")
    outside(f"/agents/{careful['id']}", tools=[{"type": "agent_toolset_20260401"}])
    lead = create(api, "lead", callable_agents=[{"id": careful["id"], "version": 1}, free["id"]])
    assert delegation_of(lead) == Delegation((Pin(careful["id"], 1), Pin(free["id"], 1)))
    assert ("callable_agents" in sent(rig)[-1]) == (rig.sim.dialect == "preview")

    message = {"type": "user.message", "content": [{"type": "text", "text": "Go"}]}
    environment = outside("/environments", name="default")["id"]
    sid = outside("/sessions", agent=lead["id"], environment_id=environment, initial_events=[message])["id"]

    verdicts = {
        thread.get("agent_name") or thread["agent"]["name"]: [
            event["evaluated_permission"] for event in rig.sim.log(sid, thread["id"]) if event.get("name") == "bash"
        ]
        for thread in rig.sim.threads(sid)[1:]
    }
    assert verdicts == {"careful": ["ask"], "free": ["allow"]}


@both_dialects
def test_a_bad_roster_is_refused_with_its_cause_before_anything_is_sent(rig, api, outside):
    member, archived = create(api, "member")["id"], create(api, "old")["id"]
    lead = create(api, "lead", callable_agents=[member])["id"]
    outside(f"/agents/{archived}/archive")
    rig.sim.record_requests()
    for roster, cause in [
        (["agent_nobody"], "unknown"),
        ([".."], "unknown"),
        ([archived], "archived"),
        ([lead], "one level"),
        ([member, member], "more than once"),
        ([{"id": member, "version": 7}], "no version 7"),
        ([f"agent_{number}" for number in range(21)], "at most 20"),
    ]:
        response = api.post("/agents", {"name": "x", "model": "m", "callable_agents": roster})
        assert (response.status_code, cause in response.json()["detail"]) == (422, True), cause
    assert sent(rig) == []


@pytest.mark.parametrize("rig", ["preview"], indirect=True)
def test_an_unknown_dialect_is_found_by_one_more_try_and_remembered(rig, api, monkeypatch):
    spell = views.preview_agent
    monkeypatch.setattr(views, "preview_agent", lambda agent: {k: v for k, v in spell(agent).items() if v != []})
    Workspace.objects.get_or_create(pk=1)
    member = create(api, "member")["id"]
    for name in ("first", "second"):
        create(api, name, callable_agents=[member])
    assert ["callable_agents" in body for body in sent(rig)[1:]] == [False, True, True]
    assert writes.dialect() == "preview"


def test_a_refusal_in_a_known_dialect_is_not_tried_again(rig, api):
    member = create(api, "member")["id"]
    rig.sim.faults.refuse(400, method="POST")
    assert api.post("/agents", {"name": "x", "model": "m", "callable_agents": [member]}).status_code == 400
    assert len(sent(rig)) == 2


def test_a_repeated_key_creates_and_audits_one_agent(rig, api):
    api.client.defaults["HTTP_IDEMPOTENCY_KEY"] = "once"
    assert create(api, "a\x00") == create(api, "a\x00")
    assert len(sent(rig)) == AuditEntry.objects.filter(action="agent.created").count() == 1


def test_only_admins_create_and_everyone_pages_through_the_list(rig, api):
    approver = Api("approver", "approver")
    assert approver.post("/agents", {"name": "x", "model": "m"}).status_code == 403
    for name in "abc":
        create(api, name)
    assert [agent["name"] for agent in approver.rows("/agents", limit=2)] == ["c", "b", "a"]
    assert approver.get("/agents", page="nonsense").status_code == 422
