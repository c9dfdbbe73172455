"""Rules that depend on a session's environment or metadata."""

import pytest

from dashboard.actions.errors import Invalid
from dashboard.actions.rules import Draft
from dashboard.automation.authoring import files, offers
from dashboard.automation.authoring.backtest import backtest
from dashboard.automation.authoring.trying import try_call
from dashboard.automation.enforcing import Enforcer
from dashboard.store.ingest.catalog import record_environments
from dashboard.store.models import Rule, Session, ToolRequest
from tests.support.events import ask, discover, event, store

pytestmark = pytest.mark.django_db
STAGING, UNREAD = "env_011CZkZ9X2dpNyB7HsEFoRfW", "env_011CZkZ9X2dpNyB7HsEFoRfX"


def add(action, **conditions):
    rule = Draft(action, action, "bash", **conditions).checked()
    rule.save()
    return rule


@pytest.fixture(autouse=True)
def sessions():
    record_environments([{"id": STAGING, "name": "staging-eu"}])
    discover("known", environment_id=STAGING, metadata={"team": "pay"})
    discover("unread", environment_id=UNREAD)


def verdicts():
    return [try_call("bash", {"command": "make"}, session_id=each).finding.verdict for each in ("known", "unread")]


@pytest.mark.parametrize(
    ("conditions", "allow_alone", "deny_beside_allow"),
    [
        ({"environment": "staging-*"}, ["allow", "person"], ["deny", "person"]),
        ({"environment": "prod*"}, ["person", "person"], ["allow", "person"]),
        ({"environment": STAGING}, ["allow", "person"], ["deny", "allow"]),
        ({"environment": UNREAD}, ["person", "allow"], ["allow", "deny"]),
        ({"metadata": {"team": "*"}}, ["allow", "person"], ["deny", "allow"]),
        ({"metadata": {" team": "p?y "}}, ["allow", "person"], ["deny", "allow"]),
        ({"metadata": {"team": "pay", "tier": "*"}}, ["person", "person"], ["allow", "allow"]),
        ({"metadata": {"team": "ops"}, "environment": "*"}, ["person", "person"], ["allow", "allow"]),
    ],
)
def test_what_is_unknown_allows_nothing_and_denies_nothing(conditions, allow_alone, deny_beside_allow):
    add("allow", **conditions)
    assert verdicts() == allow_alone
    add("allow")
    add("deny", **conditions)
    assert verdicts() == deny_beside_allow


@pytest.mark.parametrize("conditions", [{"environment": "prod"}, {"metadata": {"team": "ops"}}])
def test_a_waiting_call_is_judged_again_when_its_context_changes(conditions):
    add("deny", **conditions)
    Session.objects.update(follower="us")
    store("unread", ask())
    enforce = Enforcer("us").enforce
    enforce()
    assert ToolRequest.objects.get().in_inbox
    record_environments([{"id": UNREAD, "name": "prod"}])
    store("unread", event("session.updated", metadata={"team": "ops"}))
    enforce()
    assert ToolRequest.objects.get().result == "deny"


def test_a_backtest_and_an_offer_tell_equal_calls_apart_by_their_sessions():
    store("known", ask(input={"command": "ls"}))
    store("unread", ask(input={"command": "ls"}))
    assert backtest(Draft("a", "allow", "bash", metadata={"team": "pay"}).checked()).alone == {"allow": 1, "person": 1}
    (draft,) = offers.drafts_for(ToolRequest.objects.get(session="known"), [], offers.Scope.ENVIRONMENT)
    assert draft.environment == "staging-eu"
    assert backtest(draft.checked()).alone == {"allow": 1, "person": 1}


def test_the_conditions_survive_the_form_json_and_a_file(admin, api):
    fields = {"name": "n", "action": "deny", "tool": "bash", "environment": "prod*"}
    fields |= {"metadata_key_3": "items", "metadata_glob_3": "1.10"}
    tested = admin.post("/rules/new/", fields)
    assert "No known environment has such a name or id." in tested.text
    tested.context["form"].rule.save()
    (shown,) = api.rows("/rules")
    assert (shown["environment"], shown["metadata"]) == ("prod*", {"items": "1.10"})
    assert "<code>1.10</code>" in admin.get("/rules/").text
    assert [entry.draft for entry in files.load(files.dump(Rule.objects.all()))] == [Draft.of(Rule.objects.get())]


@pytest.mark.parametrize(
    "metadata", [{"": "x"}, {"a": ""}, {"a": "x", "a ": "y"}, dict.fromkeys(map(str, range(17)), "*")]
)
def test_a_metadata_condition_that_cannot_be_meant_is_refused(metadata):
    with pytest.raises(Invalid, match="metadata condition"):
        add("deny", metadata=metadata)
