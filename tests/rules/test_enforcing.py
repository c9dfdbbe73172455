import json
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.automation.enforcing import Enforcer
from dashboard.store.approvals import deliveries
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Policy, Rule, Session, ToolRequest
from dashboard.store.sync import progress
from tests.support.events import ask, confirm, custom_call, discover, store, thread_created

pytestmark = pytest.mark.django_db
S = "sesn_1"


@pytest.fixture
def enforce():
    discover(S)
    Session.objects.update(follower="us")
    return Enforcer("us").enforce


def rule(action, tool="bash", input=None, **fields):
    return Rule.objects.create(
        name=f"{action} it", action=action, tool=tool, raw_input=json.dumps(input or {}), **fields
    )


def decided(asked):
    request = ToolRequest.objects.get(call_id=asked["id"])
    return request.result or ("asks" if request.in_inbox else "held")


@pytest.mark.parametrize(
    ("actions", "expected"),
    [(["allow"], "allow"), (["allow", "ask"], "asks"), (["allow", "ask", "deny"], "deny"), ([], "asks")],
)
def test_deny_beats_ask_and_ask_beats_allow(enforce, actions, expected):
    for action in actions:
        rule(action)
    store(S, asked := ask())
    enforce()
    assert decided(asked) == expected


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"tool": "ba*", "agent": "lead", "session_id": S, "input": {"command": "l?", "limit": "5"}}, "allow"),
        ({"tool": "read"}, "asks"),
        ({"agent": "reviewer"}, "asks"),
        ({"mcp_server": "*"}, "asks"),
        ({"session_id": "sesn_2"}, "asks"),
        ({"input": {"absent": "*"}}, "asks"),
        ({"input": {"paths": "*app*"}}, "asks"),
        ({"is_on": False}, "asks"),
        ({"expires_at": timezone.now() - timedelta(seconds=1)}, "asks"),
    ],
)
def test_every_condition_of_a_rule_must_hold(enforce, conditions, expected):
    rule("allow", **conditions)
    store(S, asked := ask(input={"command": "ls", "limit": 5, "paths": ["/app", "/etc"]}))
    enforce()
    assert decided(asked) == expected


def test_a_call_that_may_be_forbidden_goes_to_a_person_though_another_rule_allows_it(enforce):
    rule("allow")
    rule("deny", input={"command": "rm -rf*"})
    store(S, hidden := ask(input={"command": "rm $flags x"}), plain := ask(input={"command": "rm -rf x"}), ls := ask())
    enforce()
    assert [decided(each) for each in (hidden, plain, ls)] == ["asks", "deny", "allow"]


def test_an_mcp_tool_with_a_built_in_tools_name_is_allowed_only_by_a_rule_that_names_its_server(enforce):
    rule("allow", tool="read")
    store(S, asked := ask("read", type="agent.mcp_tool_use", mcp_server_name="vault"))
    enforce()
    assert decided(asked) == "asks"
    rule("allow", tool="read", mcp_server="vault")
    enforce()
    assert decided(asked) == "allow"


def test_a_rule_on_an_agent_waits_until_the_threads_agent_is_known(enforce):
    rule("allow")
    rule("deny", agent="reviewer")
    created = thread_created("sthr_a", "reviewer")
    store(S, asked := ask(thread="sthr_a"))
    enforce()
    assert decided(asked) == "asks"
    store(S, created)
    enforce()
    assert decided(asked) == "deny"


def test_a_call_that_a_rule_decides_does_not_pass_through_the_inbox_and_is_credited_to_its_version(enforce):
    allowing = rule("allow", version=3)
    store(S, ask())
    enforce()
    assert not ToolRequest.objects.inbox().exists()
    entry = AuditEntry.objects.get()
    assert (entry.actor_type, entry.actor_name, entry.actor_detail) == (
        "rule",
        "allow it",
        f"rule {allowing.pk} version 3",
    )


def test_rules_leave_history_alone_until_it_is_known_to_wait(enforce):
    rule("deny")
    store(S, answered := ask(), waiting := ask(), live=False)
    enforce()
    store(S, confirm(answered), live=False)
    progress.primary_read(S, progress.read_start(S), 0)
    enforce()
    assert [entry.call_id for entry in AuditEntry.objects.filter(actor_type="rule")] == [waiting["id"]]


@pytest.mark.parametrize("session", [{"behind_since": timezone.now()}, {"follower": "another"}, {"imported": True}])
def test_rules_leave_alone_a_session_that_we_have_not_just_read(enforce, session):
    store(S, asked := ask())
    rule("allow")
    Session.objects.update(**session)
    enforce()
    assert decided(asked) == "asks"


def test_a_pause_leaves_deny_rules_in_force(enforce):
    rule("deny")
    Policy.objects.create(pk=1, is_paused=True)
    store(S, asked := ask())
    enforce()
    assert decided(asked) == "deny"


def test_a_pause_stops_allow_rules(enforce):
    rule("allow")
    Policy.objects.create(pk=1, is_paused=True)
    store(S, asked := ask())
    enforce()
    assert decided(asked) == "asks"
    Policy.objects.update(is_paused=False)
    enforce()
    assert decided(asked) == "allow"


def test_a_rule_does_not_repeat_a_decision_that_came_back(enforce):
    rule("allow")
    store(S, ask())
    enforce()
    ToolRequest.objects.update(state="pending")
    enforce()
    assert ToolRequest.objects.get().state == "pending"


def test_the_deadline_starts_again_when_a_decision_comes_back(enforce):
    store(S, asked := ask())
    long_ago = timezone.now() - timedelta(hours=1)
    ToolRequest.objects.update(due_at=long_ago)
    Policy.objects.create(pk=1, deadline_seconds=60)
    Policy.objects.update(changed_at=long_ago, answerable_at=timezone.now())
    decisions.decide(Actor("user", "approver", role="approver"), S, asked["id"], "allow")
    deliveries.give_up(*deliveries.outstanding("us"), "us", "The API refused it.")
    enforce()
    assert ToolRequest.objects.get().state == "pending"


def test_the_deadline_gives_people_its_whole_time_and_then_tells_the_agent_why(enforce):
    store(S, ask(), custom_call())
    long_ago = timezone.now() - timedelta(hours=1)
    ToolRequest.objects.update(due_at=long_ago)
    Policy.objects.create(pk=1, deadline_seconds=60)
    enforce()
    assert not AuditEntry.objects.exists()
    Policy.objects.update(changed_at=long_ago, answerable_at=timezone.now())
    enforce()
    denied, failed = ToolRequest.objects.order_by("kind")
    assert (denied.result, denied.decided_by["type"], failed.result) == ("deny", "deadline", "error")
    assert denied.denial_reason.startswith("Nobody answered within 60 seconds")
