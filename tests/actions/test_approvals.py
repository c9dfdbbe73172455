"""Calls that an ask rule reserves for a group, or for several people."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from dashboard.actions import approvals, combined, decisions, restores, rules
from dashboard.actions.access import groups, people
from dashboard.actions.access.people import COMMAND_LINE
from dashboard.actions.errors import ActionError, Conflict, Forbidden
from dashboard.automation.enforcing import DEADLINE, Enforcer
from dashboard.rules import judging
from dashboard.store.approvals import deliveries
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Group, Rule, Session, ToolRequest, User
from tests.support.events import ask, confirm, custom_call, discover, store
from tests.support.groups import PUSH, S, require_approvals, team

__all__ = ["team"]
pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("team")]


@pytest.fixture
def call(team):
    require_approvals()
    store(S, asked := ask(input=PUSH))
    return asked["id"]


def person(name):
    return Actor.person(User.objects.get(username=name))


def approve(name, call):
    return decisions.decide(person(name), S, call, "allow").state


def set_members(*names):
    groups.set_members(COMMAND_LINE, Group.objects.get(name="dba").pk, names)


def test_nothing_is_sent_before_the_last_approval_and_the_audit_names_everyone(call):
    assert (approve("dev1", call), deliveries.outstanding("us")) == ("pending", [])
    with pytest.raises(approvals.AlreadyApproved):
        approve("dev1", call)
    assert approve("dev2", call) == "sending"
    Session.objects.update(follower="us")
    [decision] = deliveries.outstanding("us")
    deliveries.begin(decision, "us")
    deliveries.accepted(decision, "us", (confirmed := confirm({"id": call}))["id"])
    store(S, confirmed)
    entries = AuditEntry.objects.filter(call_id=call).order_by("number")
    assert [(each.action, each.details["approved_by"]) for each in entries] == [
        ("request.approval_added", ["dev1"]),
        ("request.decided", ["dev1", "dev2"]),
        ("request.answered", ["dev1", "dev2"]),
    ]


def test_an_admin_outside_the_group_cannot_approve_but_their_denial_ends_it(call):
    approve("dev1", call)
    with pytest.raises(Forbidden, match="members of “dba”"):
        approve("root", call)
    assert decisions.decide(person("root"), S, call, "deny").result == "deny"
    with pytest.raises(decisions.AlreadyDecided):
        approve("dev2", call)
    with pytest.raises(Conflict, match="only root can withdraw"):
        decisions.withdraw(person("dev1"), S, call)
    decisions.withdraw(person("root"), S, call)
    assert approve("dev2", call) == "pending"


@pytest.mark.parametrize("actor", [Actor("rule", "dev1"), Actor("system", "dev1"), DEADLINE])
def test_only_people_approve(call, actor):
    with pytest.raises(Conflict):
        decisions.decide(actor, S, call, "allow")
    assert decisions.decide(actor, S, call, "deny").state == "sending"


def test_a_renamed_person_counts_once(call):
    approve("dev1", call)
    User.objects.filter(username="dev1").update(username="renamed")
    with pytest.raises(approvals.AlreadyApproved):
        approve("renamed", call)


def test_a_recreated_person_counts_once(call):
    approve("dev1", call)
    people.remove(COMMAND_LINE, "dev1")
    User.objects.create(username="dev1", role="approver")
    set_members("dev1", "dev2")
    assert [approve(name, call) for name in ("dev1", "dev2")] == ["pending", "sending"]


@pytest.mark.parametrize(
    "leave",
    [
        lambda: set_members("dev2", "dev3"),
        lambda: people.disable(COMMAND_LINE, "dev1"),
        lambda: people.change_role(COMMAND_LINE, "dev1", "viewer"),
    ],
)
def test_the_approval_of_someone_who_has_left_does_not_count(call, leave):
    approve("dev1", call)
    leave()
    assert [approve(name, call) for name in ("dev2", "dev3")] == ["pending", "sending"]
    assert ToolRequest.objects.get().approved_by == ["dev2", "dev3"]


@pytest.mark.parametrize("lose", [set_members, lambda: Group.objects.all().delete()])
def test_nobody_approves_for_a_group_that_is_empty_or_gone(call, lose):
    lose()
    for name in ("dev1", "root"):
        with pytest.raises(Forbidden):
            approve(name, call)


def test_every_matching_rule_must_be_met(call):
    groups.create(COMMAND_LINE, "security", ["root"])
    require_approvals(group="security", approvals=1, input={})
    assert [approve(name, call) for name in ("dev1", "dev2", "root")] == ["pending", "pending", "sending"]


def test_a_number_without_a_group_takes_any_approvers():
    require_approvals(group="")
    store(S, asked := ask(input=PUSH))
    assert [approve(name, asked["id"]) for name in ("root", "dev1")] == ["pending", "sending"]


def test_an_allow_rule_or_a_pause_changes_nothing(call):
    everything = rules.Draft("All", "allow", "*", session_id=S)
    combined.approve_and_allow(person("dev1"), S, call, [everything])
    store(S, second := ask(input=PUSH))
    Session.objects.update(follower="us")
    Enforcer("us").enforce()
    rules.pause(COMMAND_LINE, True)
    assert (approve("dev1", second["id"]), deliveries.outstanding("us")) == ("pending", [])


def test_a_rule_saved_just_before_the_claim_counts(monkeypatch):
    store(S, asked := ask(input=PUSH))
    monkeypatch.setattr(decisions, "require_own_workspace", require_approvals)
    assert approve("dev1", asked["id"]) == "pending"


@pytest.mark.parametrize(
    "command",
    [
        "ls && git push",
        "git -C /w push",
        "sudo /usr/bin/git push",
        "g'i't pu\\sh",
        "git $x",
        "$cmd push",
        "echo $(git push)",
        "sh -c 'git push'",
        "echo git push | sh",
        'eval "$next"',
        "git push; (",
    ],
)
def test_another_spelling_carries_the_requirement(call, command):
    store(S, asked := ask(input={"command": command}))
    assert approve("dev1", asked["id"]) == "pending"


def test_a_stronger_rule_or_a_failure_to_judge_does_not_hide_the_requirement(call, monkeypatch):
    rules.create(COMMAND_LINE, rules.Draft("No git", "deny", "bash", input={"command": "git *"}))
    assert approve("dev1", call) == "pending"
    store(S, other := ask(input={"command": "unjudged"}))
    monkeypatch.setattr(judging, "parse_script", None)
    assert approve("dev1", other["id"]) == "pending"


def test_an_environment_that_is_not_yet_read_carries_the_requirement():
    require_approvals(environment="prod*", input={})
    discover(S, environment_id="env_011CZkZ9X2dpNyB7HsEFoRfX")
    store(S, asked := ask())
    assert approve("dev1", asked["id"]) == "pending"


def test_other_calls_need_one_approver(call):
    store(S, asked := ask(input={"command": "git status"}))
    assert approve("root", asked["id"]) == "sending"


def test_withdrawing_takes_back_ones_own_approval_or_else_all(call):
    approve("dev1", call)
    with pytest.raises(Conflict, match="You have not approved"):
        decisions.withdraw(person("dev2"), S, call)
    decisions.withdraw(person("dev1"), S, call)
    assert [approve(name, call) for name in ("dev2", "dev3")] == ["pending", "sending"]
    decisions.withdraw(person("dev2"), S, call)
    assert approve("dev3", call) == "pending"


def test_a_restore_forgets_approvals(call):
    approve("dev1", call)
    restores.record_restore(COMMAND_LINE)
    assert approve("dev2", call) == "pending"


def test_once_the_rule_is_eased_a_repeat_sends_the_call(call):
    approve("dev1", call)
    rules.change(COMMAND_LINE, Rule.objects.get().pk, None, rules.Draft("Pushes", "ask", "bash", group="dba"))
    assert approve("dev1", call) == "sending"


def test_a_custom_tools_result_needs_the_same_text_from_enough_members():
    require_approvals(tool="*", input={})
    store(S, called := custom_call())
    with pytest.raises(Forbidden):
        decisions.answer(person("root"), S, called["id"], "Shipped")
    given = [("dev1", "Shipped"), ("dev2", "Lost"), ("dev1", "Lost")]
    states = [decisions.answer(person(name), S, called["id"], text).state for name, text in given]
    assert states == ["pending", "pending", "sending"]


def test_a_custom_tool_that_asks_gets_no_result_before_its_approvals_and_no_second_round_after():
    require_approvals(tool="*", input={})
    store(S, called := custom_call(permission="ask"))
    with pytest.raises(ActionError):
        decisions.answer(person("dev1"), S, called["id"], "Shipped")
    store(S, confirm(called))
    assert decisions.answer(person("root"), S, called["id"], "Shipped").state == "sending"


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(
    ("names", "sent"), [(["dev1"] * 4, 0), (["dev1", "dev2"], 1), (["dev1", "dev2", "dev3", "dev1"], 1)], ids=str
)
def test_approvals_at_the_same_moment_are_each_counted_once(call, names, sent):
    start = Barrier(len(names))

    def race(name):
        start.wait()
        try:
            return approve(name, call)
        except Conflict:
            return "refused"
        finally:
            connection.close()

    with ThreadPoolExecutor(len(names)) as pool:
        states = list(pool.map(race, names))
    assert (states.count("pending"), states.count("sending")) == (1, sent)
