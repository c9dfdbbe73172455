import html
import json
import re
from datetime import UTC, datetime

import pytest

from dashboard.actions import decisions, rules
from dashboard.automation.authoring import backtest
from dashboard.automation.enforcing import Enforcer
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Policy, Rule, Session, ToolRequest
from tests.support.clients import signed_in
from tests.support.events import ask, confirm, store
from tests.web.reading import words

S = "sesn_1"
NEW = "/rules/new/"
GIT = {"name": "Git status", "action": "allow", "tool": "bash", "field_0": "command", "glob_0": "git status*"}


def fingerprint(page):
    return re.search(r'name="tested" value="(\w+)"', page.text)[1]


def save(client, address=NEW, **changes):
    form = GIT | changes
    return client.post(f"{address}save/", form | {"tested": fingerprint(client.post(address, form))})


def audited():
    return list(AuditEntry.objects.order_by("number").values_list("action", flat=True))


def bash(command):
    return ask(input={"command": command})


def test_a_saved_rule_reads_as_a_sentence_and_is_audited_whole(admin):
    assert save(admin, agent="lead").status_code == 302
    store(S, bash("git status"))
    Session.objects.update(follower="us")
    Enforcer("us").enforce()
    page = words(signed_in("viewer").get("/rules/").text)
    assert "Allow bash for lead when command matches git status* Decided 1 call · Version 1, by admin" in page
    assert "Edit" not in page
    recorded = AuditEntry.objects.get(action="rule.created").details["rule"]
    assert recorded == {"id": Rule.objects.get().pk, "version": 1, "is_on": True, **rules.terms(Rule.objects.get())}


@pytest.mark.parametrize("role", ["viewer", "approver"])
def test_only_admins_change_anything(admin, role):
    save(admin)
    client, pk = signed_in(role), Rule.objects.get().pk
    for route in (
        "new",
        "new/save",
        "pause",
        "resume",
        "deadline",
        pk,
        *(f"{pk}/{to}" for to in ("save", "on", "off", "delete")),
    ):
        assert client.post(f"/rules/{route}/", GIT | {"version": 1, "amount": 5, "unit": "hours"}).status_code == 403
    assert audited() == ["rule.created"]


def test_the_backtest_counts_links_and_changes_nothing(admin):
    save(admin, name="No porcelain", action="deny", glob_0="* --porcelain")
    denied, waiting, other = bash("git status -s"), bash("git status"), bash("git status --porcelain")
    store(S, denied, waiting, other, confirm(other), bash("git status; rm x"), bash("ls"))
    decisions.decide(Actor("user", "approver", role="admin"), S, denied["id"], "deny")
    before = audited()
    page = admin.post(NEW, GIT).text
    assert "newest 5 stored confirmation requests (1000 at most)" in words(page)
    assert "This rule alone 3 0 2 With the other rules 2 1 2" in words(page)
    otherwise, now = page.split("A person decided otherwise")[1].split("would decide right now")
    assert re.findall(r"/requests/(\w+)/", otherwise) == [denied["id"]]
    assert "Denied by approver" in words(otherwise)
    assert re.findall(r"/requests/(\w+)/", now) == [waiting["id"]]
    assert audited() == before


def test_the_backtest_reads_only_the_newest_and_says_what_it_left_out(admin, monkeypatch):
    monkeypatch.setattr(backtest, "MAX_REQUESTS", 2)
    store(S, bash("git status"), bash("ls"), bash("ls"))
    page = words(admin.post(NEW, GIT).text)
    assert "This rule alone 0 0 2" in page
    assert "that it may decide too: 1." in page


def test_a_form_that_changed_after_its_test_is_tested_again_and_not_saved(admin):
    page = admin.post(f"{NEW}save/", GIT | {"glob_0": "*", "tested": fingerprint(admin.post(NEW, GIT))})
    assert "nothing was saved" in page.text
    assert "A bare * puts no real limit on command" in page.text
    assert not Rule.objects.exists()


def test_a_form_sent_twice_acts_once_and_reports_success_both_times(admin):
    form = GIT | {"key": "k", "tested": fingerprint(admin.post(NEW, GIT | {"key": "k"}))}
    for _ in range(2):
        assert "Rule saved." in admin.post(f"{NEW}save/", form, follow=True).text
    address = f"/rules/{Rule.objects.get().pk}/delete/"
    for _ in range(2):
        assert "Rule deleted." in admin.post(address, {"key": "k", "version": 1}, follow=True).text
    assert audited() == ["rule.created", "rule.deleted"]


def test_an_allow_rule_with_no_input_condition_is_warned_about(admin):
    assert "no input condition" in admin.post(NEW, GIT | {"field_0": "", "glob_0": ""}).text


@pytest.mark.parametrize("action", ["allow", "deny"])
@pytest.mark.parametrize("typed", [{"field_0": "command "}, {"glob_0": " git status*"}, {"glob_0": "git status*\r\n"}])
def test_stray_spaces_do_not_switch_a_rule_off(admin, action, typed):
    save(admin, action=action, **typed)
    store(S, bash("git status -s"))
    Session.objects.update(follower="us")
    Enforcer("us").enforce()
    assert ToolRequest.objects.get().result == action


def test_each_change_raises_the_version_and_a_stale_form_is_refused(admin):
    save(admin)
    address = f"/rules/{Rule.objects.get().pk}/"
    stale = GIT | {"glob_0": "git log*", "version": 1}
    stale["tested"] = fingerprint(admin.post(address, stale))
    assert save(admin, address, glob_0="git diff*", version=1).status_code == 302
    assert admin.post(f"{address}save/", stale).status_code == 409
    for route in ("save/", "off/", "delete/"):
        assert "admin has changed this rule since" in admin.post(address + route, stale, follow=True).text
    assert "git log*" in admin.post(address, stale).text
    admin.post(f"{address}off/", {"version": 2})
    rule = Rule.objects.get()
    assert (rule.version, rule.is_on, rule.input) == (3, False, {"command": "git diff*"})
    admin.post(f"{address}delete/", {"version": 3})
    assert admin.post(f"{address}save/", stale).status_code == 404
    assert audited() == ["rule.created", "rule.changed", "rule.changed", "rule.deleted"]


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"tool": " "}, "Name a tool"),
        ({"action": "maybe"}, "Select a valid choice"),
        ({"agent": " "}, "only spaces"),
        ({"glob_0": "\0"}, "Null characters"),
        ({"field_0": ""}, "needs the name of a field"),
        ({"field_1": "command"}, "only one glob"),
        ({"field_1": "command "}, "name the same field"),
        ({"glob_0": "x" * 2001}, "the limit is 2,000"),
        ({"until": "soon"}, "needs a date and a time"),
        ({"until": "2020-01-01T00:00"}, "has passed"),
    ],
)
def test_a_bad_form_is_explained_and_keeps_what_was_typed(admin, changes, why):
    page = admin.post(NEW, GIT | changes)
    assert page.status_code == 422
    assert why in page.text
    assert 'value="Git status"' in page.text


def test_the_end_time_is_in_the_viewers_zone(admin):
    admin.cookies["threadboard_zone"] = "Asia/Kolkata"
    save(admin, until="2099-06-01T17:00")
    assert Rule.objects.get().expires_at == datetime(2099, 6, 1, 11, 30, tzinfo=UTC)


def test_a_rules_text_stays_text(admin):
    markup = "<img src=x>\u202e"
    save(
        admin, name=markup, agent=markup, session_id=markup, field_0="items", glob_0=markup, field_1=markup, glob_1="*"
    )
    page = admin.get("/rules/").text
    assert "<img src=x>" not in page
    assert "when items matches <img src=x> U+202E" in words(page)


def test_a_rule_made_from_a_decision_matches_that_call_and_no_other(admin):
    given = {"command": "rm *.tm?", "flags": ["*"], "content": "x" * 3000}
    store(S, asked := ask(input=given), ask(input=given | {"command": "rm a.tmp"}))
    decisions.decide(Actor("user", "approver", role="admin"), S, asked["id"], "deny", "Keep them")
    page = admin.get(NEW, {"session": S, "call": asked["id"]}).text
    assert "accept anything in them: content" in words(page)
    assert re.search(r'value="deny"[^>]* checked', page)
    assert ">\nKeep them<" in page
    globs = [html.unescape(glob) for glob in re.findall(r'name="glob_\d+"[^>]*>\n([^<]+)<', page)]
    assert globs == ["rm [*].tm[?]", json.dumps(["[*]"])]
    tested = admin.post(
        f"{NEW}?session={S}&call={asked['id']}", GIT | {"glob_0": globs[0], "field_1": "flags", "glob_1": globs[1]}
    )
    assert "This rule alone 1 0 1" in words(tested.text)
    assert "accept anything in them: content" in words(tested.text)
    assert admin.get(NEW, {"session": S, "call": "\x00"}).status_code == 404


def test_a_change_of_policy_is_audited_once_and_redraws_the_open_cards(admin):
    store(S, ask())
    deadline = {"amount": "10", "unit": "minutes", "reason": "Try later"}
    for route in ("deadline", "pause", "resume"):
        drawn_at = Session.objects.get().change
        for _ in range(2):
            assert admin.post(f"/rules/{route}/", deadline).status_code == 302
        assert ToolRequest.objects.get().change == drawn_at + 1
    assert audited() == ["deadline.changed", "rules.paused", "rules.resumed"]
    assert "within 10 minutes is denied" in words(admin.get("/rules/").text)
    admin.post("/rules/deadline/", {"amount": ""})
    assert Policy.get().deadline_seconds is None


@pytest.mark.parametrize("amount", ["0", "-1", "1.5", "721", "9" * 5000])
def test_a_bad_deadline_is_refused_and_keeps_its_reason(admin, amount):
    page = admin.post("/rules/deadline/", {"amount": amount, "unit": "hours", "reason": "Try later"})
    assert (page.status_code, Policy.get().deadline_seconds) == (422, None)
    assert "Try later" in page.text


def test_every_page_says_that_allow_rules_are_paused(admin):
    for route, is_said in (("pause", True), ("resume", False)):
        admin.post(f"/rules/{route}/")
        for address in ("/", "/sessions/", "/rules/", "/audit/"):
            assert ("Allow rules are paused" in admin.get(address).text) is is_said


def test_a_tried_command_shows_each_commands_verdict_and_rule(admin):
    save(admin)
    page = words(signed_in("viewer").get("/rules/", {"command": "git status\r\nrm x"}).text)
    assert "would wait for a person" in page
    assert "Allowed git status Matches Git status Needs a person rm x No rule in force covers it" in page
