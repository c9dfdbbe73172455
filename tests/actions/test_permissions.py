"""Every action against every kind of actor."""

import inspect
import io
import pkgutil
from importlib import import_module

import pytest
from django.contrib.auth.models import AnonymousUser

import dashboard.actions
from dashboard.actions import (
    attention,
    combined,
    decisions,
    freezes,
    imports,
    notes,
    purges,
    restores,
    revealing,
    rules,
    workspace,
)
from dashboard.actions.access import groups, links, people
from dashboard.actions.errors import ActionError, Forbidden
from dashboard.actions.permissions import Permission, may
from dashboard.actions.remote import agents, remedies, starting, steering
from dashboard.automation.enforcing import DEADLINE
from dashboard.store.audit import OUTSIDE, Actor
from dashboard.store.models import User
from dashboard.upstream.agent_specs import AgentSpec
from dashboard.upstream.networks import Network

ACTORS = {
    **{role: Actor.person(User(username="dev1", role=role)) for role in ("viewer", "approver", "admin")},
    "no role": Actor("user", "dev1"),
    "rule": Actor("rule", "dev1"),  # A rule may have a person's name.
    "deadline": DEADLINE,
    "command line": people.COMMAND_LINE,
    "outside": OUTSIDE,
}
ADMINS = {"admin", "command line"}
APPROVERS = {"approver", *ADMINS}
OWNERS = {"viewer", "no role", *APPROVERS}

# The action, who may take it, and its arguments. An action may refuse these for any reason but the actor.
TABLE = [
    (decisions.decide, {"rule", "deadline", *APPROVERS}, ["sesn_1", "call_1", "deny"]),
    (decisions.answer, {"deadline", *APPROVERS}, ["sesn_1", "call_1", "Shipped"]),
    (revealing.reveal, APPROVERS, ["e1n0"]),
    (revealing.record_prefilled, APPROVERS, ["sesn_1", "Tidy up"]),
    (decisions.withdraw, APPROVERS, ["sesn_1", "call_1"]),
    (decisions.hold, APPROVERS, ["sesn_1", "call_1", "Asking"]),
    (decisions.release, APPROVERS, ["sesn_1", "call_1"]),
    (notes.add, APPROVERS, ["sesn_1", "Mine"]),
    (freezes.create, APPROVERS, [""]),
    (freezes.lift, APPROVERS, [1]),
    (combined.approve_and_allow, APPROVERS, ["sesn_1", "call_1", []]),
    (combined.deny_and_interrupt, APPROVERS, ["sesn_1", "call_1"]),
    (starting.start_session, APPROVERS, ["", ""]),
    (steering.send_message, APPROVERS, ["sesn_1", "Hello"]),
    (steering.interrupt, APPROVERS, ["sesn_1"]),
    (steering.change_budget, APPROVERS, ["sesn_1", 100]),
    (steering.archive_session, APPROVERS, ["sesn_1"]),
    (steering.archive_thread, APPROVERS, ["sesn_1", "sthr_1"]),
    (attention.acknowledge, APPROVERS, [[1]]),
    (purges.start, ADMINS, ["sesn_1", "sevt_1", []]),
    (attention.change_settings, ADMINS, [{}]),
    (remedies.interrupt, APPROVERS, [[1]]),
    (remedies.retry, APPROVERS, [[1]]),
    (remedies.raise_budget, APPROVERS, [[1], 100]),
    (imports.import_files, APPROVERS, [[("empty.json", io.BytesIO)]]),
    (starting.create_environment, ADMINS, ["", Network()]),
    (agents.create, ADMINS, [AgentSpec(name="", model="")]),
    (agents.create_team, ADMINS, [{}, "team"]),
    (rules.create, APPROVERS, [rules.Draft(action="allow", session_id="sesn_1")]),
    (rules.create, ADMINS, [rules.Draft(action="deny", session_id="sesn_1")]),
    (rules.create, ADMINS, [rules.Draft(action="allow")]),
    (rules.create, ADMINS, [rules.Draft()]),
    (rules.change, ADMINS, [1, 1, rules.Draft()]),
    (rules.switch, ADMINS, [1, 1, False]),
    (rules.delete, APPROVERS, [1]),
    (rules.change_all, ADMINS, [[], []]),
    (rules.pause, ADMINS, [True]),
    (rules.set_deadline, ADMINS, [60, ""]),
    (people.add_user, ADMINS, ["dev2", "viewer", ""]),
    (links.add_and_invite, ADMINS, ["", "viewer"]),
    (links.invite, ADMINS, ["dev2"]),
    (people.change_role, ADMINS, ["dev1", "admin"]),
    (people.disable, ADMINS, ["dev2"]),
    (people.enable, ADMINS, ["dev2"]),
    (people.remove, ADMINS, ["dev2"]),
    (people.set_password, ADMINS, ["dev2", ""]),
    (people.add_token, ADMINS, ["dev2"]),
    (people.add_token, OWNERS, ["dev1"]),
    (people.revoke_token, ADMINS, ["dev2", "tb_1"]),
    (people.revoke_token, OWNERS, ["dev1", "tb_1"]),
    (groups.create, ADMINS, ["", []]),
    (groups.set_members, ADMINS, [1, []]),
    (groups.delete, ADMINS, [1]),
    (restores.record_restore, ADMINS, []),
    (restores.finish_review, ADMINS, [1]),
    (workspace.adopt, ADMINS, ["wrkspc_1"]),
    (workspace.confirm_deletion, ADMINS, ["wrkspc_1"]),
]
KEYWORDS = {"key": "one", "turn_off": [], "revoke": [], "disable": []}


def is_forbidden(action, actor, arguments):
    keywords = {name: KEYWORDS[name] for name in inspect.signature(action).parameters if name in KEYWORDS}
    try:
        action(actor, *arguments, **keywords)
    except ActionError as error:
        return isinstance(error, Forbidden)
    return False


@pytest.mark.django_db
@pytest.mark.parametrize(("action", "allowed", "arguments"), TABLE, ids=[row[0].__name__ for row in TABLE])
def test_an_action_is_open_to_exactly_these_actors(action, allowed, arguments):
    assert {name for name, actor in ACTORS.items() if not is_forbidden(action, actor, arguments)} == allowed


@pytest.mark.django_db
def test_a_forbidden_action_stops_before_its_first_query(django_assert_num_queries):
    with django_assert_num_queries(0):
        assert all(is_forbidden(action, OUTSIDE, arguments) for action, _, arguments in TABLE)


def test_every_action_has_a_row():
    # `writes` reaches the API for the actions, `approvals` is a step of one, and `permissions` is the check itself.
    names = {found.name for found in pkgutil.walk_packages(dashboard.actions.__path__, "dashboard.actions.")}
    names -= {"dashboard.actions.approvals", "dashboard.actions.remote.writes", "dashboard.actions.permissions"}
    actions = {
        function
        for module in map(import_module, names)
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__
        and not name.startswith("_")
        and "actor" in inspect.signature(function).parameters
    }
    assert actions == {row[0] for row in TABLE}


def test_a_visitor_who_is_not_signed_in_may_do_nothing():
    assert not any(may(AnonymousUser(), permission) for permission in Permission)
