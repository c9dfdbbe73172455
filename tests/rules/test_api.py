import pytest

from dashboard.actions import rules
from dashboard.store.models import AuditEntry, Rule
from tests.support.clients import Api
from tests.support.events import ask, confirm, store

GIT = {"name": "Git status", "action": "allow", "tool": "bash", "input": {"command": "git status*"}}


def test_an_admin_adds_and_deletes_rules_and_everyone_lists_them(api):
    whole = GIT | {"agent": "lead", "mcp_server": "git", "session_id": "s", "expires_at": "2099-01-01T00:00:00+00:00"}
    created = api.post("/rules", whole)
    assert created.status_code == 201
    assert created.json().items() >= (whole | {"version": 1, "changed_by": "operator"}).items()
    second = api.post("/rules", GIT).json()
    address, approver = f"/api/v1/rules/{second['id']}", Api("approver", "approver")
    assert approver.rows("/rules", limit=1) == [created.json(), second]
    assert [approver.post("/rules", GIT).status_code, approver.client.delete(address).status_code] == [403, 403]
    assert [api.client.delete(address).status_code for _ in range(2)] == [204, 404]
    assert api.client.delete(address + "9" * 30).status_code == 404
    deleted = AuditEntry.objects.get(action="rule.deleted")
    assert deleted.actor_detail.startswith("token ")
    assert deleted.details["rule"]["input"] == GIT["input"]


@pytest.mark.parametrize(
    "changes",
    [
        {"inputs": {"command": "ls"}},
        {"action": "maybe"},
        {"name": ""},
        {"name": "x" * 201},
        {"agent": "a\x00"},
        {"agent": " "},
        {"input": {"command": "\ud800"}},
        {"input": {"limit": 5}},
        {"input": {str(number): "*" for number in range(21)}},
        {"expires_at": "tomorrow"},
        {"expires_at": "0001-01-01T00:00:00Z"},
    ],
)
def test_a_bad_rule_is_refused(api, changes):
    assert api.post("/rules", GIT | changes).status_code == 422
    assert not Rule.objects.exists()


def test_a_rule_past_the_limit_leaves_no_trace(api, monkeypatch):
    monkeypatch.setattr(rules, "MAX_RULES", 1)
    assert [api.post("/rules", GIT).status_code for _ in range(2)] == [201, 409]
    assert Rule.objects.count() == AuditEntry.objects.filter(action="rule.created").count() == 1


def put(api, rule_id, body):
    return api.client.put(f"/api/v1/rules/{rule_id}", body, content_type="application/json")


def test_json_is_trimmed_and_warned_about_as_the_form_is(api):
    typed = {
        "name": f" {'n' * 200} ",
        "tool": "bash\n",
        "input": {" command ": "a\r\nb", "cwd": "*"},
        "session_id": "s",
    }
    rule = api.post("/rules", GIT | typed).json()
    assert (rule["name"], rule["tool"], rule["input"]) == ("n" * 200, "bash", {"command": "a\nb", "cwd": "*"})
    assert rule["warnings"] == ["A bare * puts no real limit on cwd.", "No stored session has this id."]


def test_an_admin_replaces_a_rule_unless_it_has_changed(api):
    rule_id = api.post("/rules", GIT | {"agent": "lead"}).json()["id"]
    assert put(api, rule_id, GIT).json().items() >= {"id": rule_id, "agent": None, "version": 2}.items()
    refused = [
        put(api, rule_id, GIT | {"version": 1}),
        put(api, rule_id, GIT | {"tool": " "}),
        put(api, rule_id + 1, GIT),
        put(Api("approver", "approver"), rule_id, GIT),
    ]
    assert [each.status_code for each in refused] == [409, 422, 404, 403]


def test_an_approver_adds_and_deletes_only_a_sessions_allow_rules(api):
    store("sesn_1", ask())
    approver, own = Api("approver", "approver"), GIT | {"session_id": "sesn_1"}
    assert approver.post("/rules", own | {"action": "deny"}).status_code == 403
    assert approver.post("/rules", own | {"session_id": "sesn_2"}).status_code == 404
    assert approver.client.delete(f"/api/v1/rules/{approver.post('/rules', own).json()['id']}").status_code == 204


def test_a_check_gives_each_commands_verdict_and_records_nothing(api):
    api.post("/rules", GIT)
    api.post("/rules", {"name": "No rm", "action": "deny", "tool": "bash", "input": {"command": "rm *"}})
    viewer = Api("viewer", "viewer")
    audited = AuditEntry.objects.count()
    assert viewer.post("/rules/check", {"tool": "bash", "input": {"command": "git status; id; rm x"}}).json() == {
        "requirements": [],
        "verdict": "deny",
        "rule": "No rm",
        "commands": [
            {"text": "git status", "verdict": "allow", "rule": "Git status"},
            {"text": "id", "verdict": "person", "rule": None},
            {"text": "rm x", "verdict": "deny", "rule": "No rm"},
        ],
    }
    assert AuditEntry.objects.count() == audited


def test_a_backtest_tells_equal_calls_of_two_sessions_apart_and_saves_nothing(api):
    store("sesn_1", denied := ask(input={"command": "git status"}), confirm(denied, "deny"))
    store("sesn_2", ask(input={"command": "git status"}))
    found = api.post("/rules/backtest", GIT | {"session_id": "sesn_1"}).json()
    assert found["alone"] == found["together"] == {"allow": 1, "deny": 0, "person": 1}
    assert found["disagreements"] == [{"session_id": "sesn_1", "call_id": denied["id"], "verdict": "allow"}]
    assert not Rule.objects.exists()
