"""Approve and allow, deny and interrupt, and the rule that a past decision offers."""

import re

import pytest

from dashboard.actions import combined, decisions, rules
from dashboard.actions.errors import Forbidden
from dashboard.store.audit import SYSTEM, Actor
from dashboard.store.models import AuditEntry, Rule, ToolRequest, User
from tests.support.clients import signed_in
from tests.support.events import ask, confirm, discover, store
from tests.web.reading import HTMX, link, words


def waiting(command, session="sesn_1"):
    call = ask(input={"command": command})
    store(session, call)
    return call


def address(call, part):
    return f"/sessions/sesn_1/requests/{call['id']}/{part}/"


def shown(client, call, scope="session"):
    page = client.get(address(call, "offer"), {"scope": scope}).text
    return {"shown": re.search(r'name="shown" value="([^"]+)"', page)[1], "key": "one"}


def state_of(call):
    return ToolRequest.objects.get(call_id=call["id"]).result or "waiting"


def test_what_was_shown_is_saved_with_the_approval_once(approver):
    call = waiting("cd /w && pytest -q")
    values = shown(approver, call)
    Rule.objects.create(name="Since", action="allow", tool="bash", raw_input='{"command": "cd *"}')
    for _ in range(2):
        assert approver.post(address(call, "approve-and-allow"), values, headers=HTMX).status_code == 200
    saved = Rule.objects.filter(changed_by="approver").order_by("pk")
    assert [(rule.input["command"], rule.session_id) for rule in saved] == [("cd *", "sesn_1"), ("pytest *", "sesn_1")]
    assert state_of(call) == "allow"


def test_the_backtest_names_what_was_denied_and_what_waits(admin):
    denied = waiting("cat .env")
    store("sesn_1", confirm(denied, "deny"))
    waiting("cat notes", "sesn_2")
    waiting("rm notes")
    offer = address(waiting("cat README"), "offer")
    here, everywhere = (words(admin.get(offer, {"scope": scope}).text) for scope in ("session", "always"))
    assert "allow 1 of the last 2 other" in here
    assert "Waiting now" not in here
    assert "allow 2 of the last 3 other" in everywhere
    assert re.search(r"Denied by a person: 1 .*cat \.env Waiting now, and approved at once: 1 .*cat notes", everywhere)


def test_an_approver_cannot_allow_beyond_the_session_and_then_approves_nothing(approver):
    call = waiting("pytest")
    assert approver.get(address(call, "offer"), {"scope": "always"}).status_code == 404
    values = shown(signed_in("admin"), call, "always")
    assert approver.post(address(call, "approve-and-allow"), values, headers=HTMX).status_code == 403
    assert approver.post(address(call, "approve-and-allow"), {"shown": "[]"}, headers=HTMX).status_code == 422
    assert (state_of(call), Rule.objects.count()) == ("waiting", 0)


def test_no_rule_is_saved_if_the_call_was_decided_meanwhile(approver):
    call = waiting("pytest")
    values = shown(approver, call)
    approver.post(address(call, "decision"), {"result": "allow"})
    reply = approver.post(address(call, "approve-and-allow"), values, headers=HTMX)
    assert "No rule was saved" in words(reply.text)
    assert not Rule.objects.exists()


@pytest.mark.django_db
def test_an_approver_deletes_only_a_sessions_allow_rules():
    waiting("ls")
    dev1 = Actor.person(User(username="dev1", role="approver"))
    for action, session_id in (("deny", "sesn_1"), ("ask", "sesn_1"), ("allow", "")):
        kept = rules.create(SYSTEM, rules.Draft(name="Kept", action=action, tool="bash", session_id=session_id))
        with pytest.raises(Forbidden):
            rules.delete(dev1, kept.pk)
    rules.delete(dev1, rules.create(dev1, rules.Draft(name="Own", action="allow", tool="bash", session_id="sesn_1")).pk)
    assert set(Rule.objects.values_list("name", flat=True)) == {"Kept"}


@pytest.mark.django_db
def test_a_sessions_rules_crowd_out_no_others_and_go_once_it_has_ended(monkeypatch):
    monkeypatch.setattr(rules, "MAX_RULES", 1)
    discover("sesn_1", status="terminated")
    discover("sesn_2")
    for session_id in ("sesn_1", "sesn_2", ""):
        rules.create(SYSTEM, rules.Draft(name="Any", action="allow", tool="bash", session_id=session_id))
    assert set(Rule.objects.values_list("session_id", flat=True)) == {"sesn_2", ""}


def test_no_interrupt_overtakes_a_denial_that_has_not_reached_the_api(approver, monkeypatch):
    monkeypatch.setattr(combined, "MAX_DELIVERY_SECONDS", 0)
    call = waiting("rm -rf /")
    reply = approver.post(address(call, "deny-and-interrupt"), {"reason": "No"}, headers=HTMX)
    assert "the interrupt failed: The denial has not reached the API" in words(reply.text)
    assert state_of(call) == "deny"
    assert not AuditEntry.objects.filter(action="session.interrupted").exists()


def test_no_interrupt_overtakes_the_denial_of_an_earlier_call(approver, monkeypatch):
    monkeypatch.setattr(combined, "MAX_DELIVERY_SECONDS", 0)
    earlier, call = waiting("make"), waiting("rm -rf /")
    approver.post(address(call, "decision"), {"result": "deny", "reason": "No"}, headers=HTMX)
    store("sesn_1", confirm(call, "deny", deny_message="No"))  # The API logs it, though it has yet to process it.
    ToolRequest.objects.filter(call_id=call["id"]).update(answered_here=True)
    reply = approver.post(address(call, "deny-and-interrupt"), {"reason": "No"}, headers=HTMX)
    assert "the interrupt failed: The denial has not reached the API" in words(reply.text)
    assert state_of(earlier) == "deny"


def test_a_decided_row_of_the_transcript_offers_a_rule(admin):
    call = waiting("ls")
    assert "Make a rule" not in admin.get("/sessions/sesn_1/").text
    decisions.decide(SYSTEM, "sesn_1", call["id"], "allow")
    store("sesn_1", confirm(call))
    assert admin.get(link(admin.get("/sessions/sesn_1/").text, "Make a rule from this")).context["source"]
