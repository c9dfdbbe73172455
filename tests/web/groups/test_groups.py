"""Groups and their calls, through pages, JSON and files."""

import re

import pytest
from django.test import Client

from dashboard.actions.access import people
from dashboard.actions.errors import Invalid
from dashboard.actions.rules import Draft
from dashboard.automation.authoring import comparing, files
from dashboard.store.models import AuditEntry, Group, Rule, ToolRequest, User
from tests.support.credentials import github_token
from tests.support.events import ask, custom_call, store
from tests.support.groups import PUSH, S, require_approvals, team
from tests.web.reading import words

__all__ = ["team"]
pytestmark = pytest.mark.django_db
RULE = {"name": "Pushes", "action": "ask", "tool": "bash", "group": "dba", "approvals": 2}


def browser_of(name):
    client = Client()
    client.force_login(User.objects.get(username=name), "django.contrib.auth.backends.ModelBackend")
    return client


def approve_with_new_token(name, call):
    headers = {"Authorization": f"Bearer {people.add_token(people.COMMAND_LINE, name)}"}
    route = f"/api/v1/sessions/{S}/requests/{call['id']}/decision"
    return Client().post(route, {"result": "allow"}, content_type="application/json", headers=headers)


@pytest.fixture
def call(team):
    require_approvals()
    store(S, asked := ask(input=PUSH))
    ToolRequest.objects.update(in_inbox=True)
    return asked


def test_json_counts_people_and_not_tokens(call):
    first, again, outsider, last = (approve_with_new_token(name, call) for name in ("dev1", "dev1", "root", "dev2"))
    assert [each.status_code for each in (first, again, outsider, last)] == [202, 409, 403, 202]
    assert (first.json()["state"], first.json()["approvals"]) == ("pending", ["dev1"])
    assert first.json()["requirements"] == [
        {"rule": "Pushes", "group": "dba", "approvals": 2, "approved_by": ["dev1"], "can_approve": ["dev2", "dev3"]}
    ]
    assert (last.json()["state"], last.json()["approvals"]) == ("sending", ["dev1", "dev2"])


def test_the_card_says_who_has_approved_and_who_still_can(call, team, api):
    address = f"/sessions/{S}/requests/{call['id']}/"

    def approve(name):
        return words(browser_of(name).post(address + "decision/", {"result": "allow"}, follow=True).text)

    assert "1 of 2 approvals from dba . dev1 approved. dev2, dev3 can still approve." in approve("dev1")
    assert "Only members of “dba” can approve" in approve("root")
    change = ToolRequest.objects.get().change
    api.client.put(f"/api/v1/groups/{team.pk}", {"members": ["dev1"]}, content_type="application/json")
    assert ToolRequest.objects.get().change > change
    assert "Too few people can approve" in approve("dev1")
    team.members.add(User.objects.get(username="dev3"))
    assert "Approval by dev1 and dev3 recorded" in approve("dev3")


def test_deciding_in_bulk_is_one_approval(call):
    ticked = {"result": "allow", "request": [ToolRequest.objects.get().pk]}
    for _ in range(2):
        page = words(browser_of("dev1").post("/bulk/decision/", ticked, follow=True).text)
        assert "Your approval is recorded. It needs 1 more" in page
    assert "Only members" in browser_of("root").post("/bulk/decision/", ticked, follow=True).text
    assert ToolRequest.objects.get().state == "pending"


def test_for_me_lists_the_calls_that_i_can_move_on(call):
    store(S, plain := ask())
    ToolRequest.objects.update(in_inbox=True)
    approve_with_new_token("dev1", call)

    def for_me(name):
        browser = browser_of(name)
        address = re.search(r'href="([^"]+)"\s*>For me', browser.get("/").text)[1]
        return set(re.findall(r'data-call-id="(\w+)"', browser.get(address).text))

    assert for_me("dev2") == {call["id"], plain["id"]}
    assert for_me("dev1") == for_me("root") == {plain["id"]}


def test_nothing_shows_without_groups(admin):
    store(S, ask())
    assert not re.search("For me|card-approvals|Who may approve", admin.get("/").text + admin.get("/rules/new/").text)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"name": " Data  team ", "members": ["dev1", "dev1"]}, 201),
        ({"name": "DBA"}, 409),
        ({"name": " "}, 422),
        ({"name": "a\0"}, 422),
        ({"name": "x" * 81}, 422),
        ({"name": "ops", "members": ["nobody\0"]}, 422),
    ],
)
def test_a_new_group_is_checked(team, api, body, status):
    assert api.post("/groups", body).status_code == status
    added = [(row["name"], row["members"]) for row in api.rows("/groups")[1:]]
    assert added == ([("Data team", ["dev1"])] if status == 201 else [])


def test_a_stale_page_does_not_bring_back_a_removed_member(team, admin, approver):
    team.members.remove(User.objects.get(username="dev3"))
    stale = {"seen": ["dev1", "dev2", "dev3"], "members": ["dev2", "dev3", "root"]}
    assert approver.post(f"/groups/{team.pk}/", stale).status_code == 403
    assert "dba dev2, root" in words(admin.post(f"/groups/{team.pk}/", stale, follow=True).text)


def test_a_group_is_deleted_only_when_no_rule_names_it(call, team, admin):
    assert admin.post(f"/groups/{team.pk}/delete/").status_code == 409
    Rule.objects.all().delete()
    assert admin.post(f"/groups/{team.pk}/delete/").status_code == 302
    assert not Group.objects.exists()


@pytest.mark.parametrize("bad", [{"group": "none"}, {"group": " "}, {"approvals": 0}, {"action": "allow"}])
def test_a_rule_with_a_bad_requirement_is_refused(team, api, bad):
    assert api.post("/rules", RULE | bad).status_code == 422


def test_check_and_backtest_tell_of_the_requirement(call, api):
    checked = api.post("/rules/check", {"tool": "bash", "input": PUSH}).json()
    assert checked["requirements"] == [{"rule": "Pushes", "group": "dba", "approvals": 2}]
    tested = api.post("/rules/backtest", RULE | {"approvals": 4}).json()
    assert (tested["reserved"], "(3 of 4)" in tested["warnings"][-1]) == (1, True)


def test_the_form_saves_a_requirement_and_shows_it_again(team, admin):
    preview = admin.post("/rules/new/", RULE).text
    assert "Always ask 2 members of dba about bash" in words(preview)
    admin.post("/rules/new/save/", RULE | {"tested": re.search(r'name="tested" value="(\w+)"', preview)[1]})
    rule = Rule.objects.get(group="dba", approvals=2)
    assert '<option value="dba" selected>' in admin.get(f"/rules/{rule.pk}/").text


def test_a_file_keeps_the_requirement(team):
    rule = require_approvals()
    assert files.load(files.dump([rule]))[0].draft == Draft.of(rule)
    for line in ("approvals: two", "group: none"):
        with pytest.raises(Invalid, match="Line 1"):
            comparing.changes_for([], files.load(f"rules: [{{name: a, action: ask, tool: b, {line}}}]".encode()))


def test_a_proposed_result_is_shown_masked_and_sent_exact(team):
    require_approvals(tool="*", input={})
    store(S, waiting := custom_call())
    page, dev2, token = f"/sessions/{S}/requests/{waiting['id']}/", browser_of("dev2"), github_token()
    browser_of("dev1").post(f"{page}result/", {"result": "ok", "text": f"Use\r\n{token}", "key": "1"})
    shown = dev2.get(page).text
    assert token not in shown
    assert ">Use\n⟦GitHub token⟧</p>" in shown
    [seen] = set(re.findall(r'name="seen" value="(\w+)"', shown))
    entry = AuditEntry.objects.get(action="request.approval_added")
    [place] = set(re.findall(r"/secrets/(\w+)/reveal/", dev2.get(f"/audit/{entry.number}/").text))
    assert f">{token}<" in dev2.post(f"/secrets/{place}/reveal/").text

    edited = dev2.post(f"{page}result/", {"result": "ok", "text": "Try ⟦GitHub token⟧", "seen": seen})
    assert (edited.status_code, ToolRequest.objects.get().approved_by) == (422, ["dev1"])
    for _ in range(2):
        sent = dev2.post(f"{page}result/approval/", {"seen": seen})
        assert sent.status_code == 302
    assert ToolRequest.objects.get().decision["content"] == [{"type": "text", "text": f"Use\n{token}"}]


def test_a_result_replaces_only_a_proposal_that_its_page_showed(team):
    require_approvals(tool="*", input={})
    store(S, waiting := custom_call())
    address, dev2 = f"/sessions/{S}/requests/{waiting['id']}/result/", browser_of("dev2")
    browser_of("dev1").post(address, {"result": "ok", "text": "Refund $10"})
    refused = dev2.post(address, {"result": "ok", "text": "Refund nothing"})
    assert (refused.status_code, ToolRequest.objects.get().approved_by) == (409, ["dev1"])
    assert ">Refund $10</p>" in refused.text
    assert ">Refund nothing</textarea>" in refused.text
    [seen] = set(re.findall(r'name="seen" value="(\w+)"', refused.text))
    dev2.post(address, {"result": "ok", "text": "Refund nothing", "seen": seen})
    assert ToolRequest.objects.get().approved_by == ["dev2"]
    assert browser_of("dev3").post(f"{address}approval/", {"seen": seen}).status_code == 409
