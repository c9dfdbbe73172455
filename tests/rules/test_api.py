import pytest

from dashboard.actions import rules
from dashboard.store.models import AuditEntry, Rule
from tests.support.clients import Api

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
