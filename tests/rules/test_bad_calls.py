"""One call that cannot be judged goes to a person, and holds up no other."""

import re

import pytest
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.actions.access import people
from dashboard.automation import clock
from dashboard.rules import judging
from dashboard.simulator import wire
from dashboard.store.models import Event, Policy, ToolRequest
from tests.rules.test_enforcing import S, decided, enforce, rule
from tests.support.events import ask, store
from tests.support.following import in_inbox, request_with
from tests.support.waiting import until
from tests.web.rules.test_pages import GIT, NEW

__all__ = ["enforce"]

pytestmark = pytest.mark.django_db
DEPTHS = [200, 495, 900, 960, 990, 5_000]


def nested(placeholder):
    depth = int(placeholder[1])
    return "[" * depth + '"innermost"' + "]" * depth


@pytest.mark.django_db(transaction=True)
def test_deeply_nested_inputs_reach_a_person_and_stop_nothing(rig, admin, api, monkeypatch):
    encode = wire._encode_raw  # Python cannot encode such values, so the simulator sends them as written here.
    monkeypatch.setattr(wire, "_encode_raw", lambda value: re.sub(r'"nested (\d+)"', nested, encode(value)))
    rule("allow")
    rule("deny", input={"command": "rm *"})
    session_id = rig.followed_session()

    def ask_for(**input):
        return rig.sim.ask(session_id, rig.sim.spawn_thread(session_id, "worker"), input=input)

    deep = [ask_for(command=f"nested {depth}") for depth in DEPTHS] + [ask_for(command="ls", env="nested 990")]
    request_with(ask_for(command="ls"), 60, state="answered", decider_type="rule")
    for call_id in deep:
        assert in_inbox(call_id).state == "pending"
        assert "innermost" in admin.get(f"/sessions/{session_id}/requests/{call_id}/").text
        assert admin.get(NEW, {"session": session_id, "call": call_id}).status_code == 200
    assert admin.get("/").text.count("there is doubt") == len(deep)
    assert admin.post(NEW, GIT).status_code == 200

    admin.post("/rules/deadline/", {"amount": 1, "unit": "seconds"})
    expired = ToolRequest.objects.filter(state="answered", decider_type="deadline")
    until(lambda: clock.tick() or expired.count() == len(deep), 60)
    session = f"/sessions/{session_id}/"
    for page in (session, f"{session}export.json", f"{session}export.md", "/audit/", "/overview/"):
        assert admin.get(page).status_code == 200
    assert len(api.rows("/requests")) == len(deep) + 1


def test_a_deep_call_that_an_earlier_version_stored_whole_goes_to_a_person(enforce, admin):
    rule("allow")
    store(S, deep := ask(input={"command": "nested 975"}), good := ask())
    for model, column in ((ToolRequest, "raw_call"), (Event, "raw")):
        for pk, raw in model.objects.values_list("pk", column):
            model.objects.filter(pk=pk).update(**{column: re.sub(r'"nested (\d+)"', nested, raw)})
    enforce()
    assert [decided(deep), decided(good)] == ["asks", "allow"]
    assert "might allow this, but" in admin.get("/").text
    assert admin.get(f"/sessions/{S}/").status_code == 200
    assert decisions.decide(people.COMMAND_LINE, S, deep["id"], "deny").result == "deny"


def test_a_rule_that_fails_on_a_call_leaves_it_to_a_person(enforce, admin, monkeypatch):
    def parse(script, real=judging.parse_script):
        if script == "bad":
            raise ValueError(script)
        return real(script)

    monkeypatch.setattr(judging, "parse_script", parse)
    rule("allow")
    rule("deny", input={"command": "rm *"})
    store(S, bad := ask(input={"command": "bad"}), good := ask())
    enforce()
    assert [decided(bad), decided(good)] == ["asks", "allow"]
    assert bad["id"] in admin.get("/").text
    assert admin.post(NEW, GIT).status_code == 200


@pytest.mark.parametrize("decider", ["rule", "deadline"])
def test_a_decision_that_cannot_be_recorded_holds_up_no_other(enforce, monkeypatch, caplog, decider):
    def decide(actor, session_id, call_id, *rest, real=decisions.decide):
        if call_id == bad["id"]:
            raise ValueError(call_id)
        real(actor, session_id, call_id, *rest)

    monkeypatch.setattr(decisions, "decide", decide)
    store(S, bad := ask(), good := ask())
    if decider == "rule":
        rule("deny")
    else:
        Policy.objects.create(pk=1, deadline_seconds=1, answerable_at=timezone.now().replace(year=2999))
    enforce()
    enforce()
    assert [decided(bad), decided(good)] == ["asks", "deny"]
    assert caplog.text.count("Cannot decide") == 1
