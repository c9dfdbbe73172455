from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db.models import F
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.actions.access import groups, people
from dashboard.notify import channels, destinations, detection
from dashboard.runtime.environment import Environment
from dashboard.store.models import Alert, Destination, ToolRequest
from tests.notify.desk import Desk, age_alerts, needs_attention
from tests.support.events import ask, store
from tests.support.groups import PUSH, S, require_approvals, team

__all__ = ["team"]


@pytest.fixture
def alerted(team, settings, receiver):
    """Raises alerts, and gives the group of each one's destination."""
    settings.THREADBOARD_NOTIFY_AFTER = 0
    settings.THREADBOARD_NOTIFY_URLS = [receiver.url]
    settings.THREADBOARD_NOTIFY_GROUP_URLS = [("dba", receiver.url), ("ops", receiver.url)]
    destinations.register(configured := channels.configured())
    names = {channel.digest: channel.group or "general" for channel in configured}
    require_approvals()

    def detect():
        ToolRequest.objects.filter(in_inbox=False).update(in_inbox=True, due_at=timezone.now())
        detection.AlertDetector(configured).detect()
        return [names[digest] for digest in Alert.objects.order_by("pk").values_list("destination", flat=True)]

    return detect


def test_a_groups_call_goes_to_the_group_and_later_to_everyone(alerted, settings):
    store(S, ask(input=PUSH))
    assert alerted() == ["dba"]
    ToolRequest.objects.update(due_at=F("due_at") - timedelta(seconds=settings.THREADBOARD_NOTIFY_ESCALATE_AFTER))
    assert alerted() == ["dba", "general"]


def test_a_destination_finds_its_group_in_any_case(team, settings, receiver):
    settings.THREADBOARD_NOTIFY_AFTER = 0
    settings.THREADBOARD_NOTIFY_URLS = [receiver.url]
    settings.THREADBOARD_NOTIFY_GROUP_URLS = [("dBA", receiver.url)]
    destinations.register(configured := channels.configured())
    team.name = "Dba"
    team.save()
    require_approvals(group="Dba")
    store(S, ask(input=PUSH))
    ToolRequest.objects.update(in_inbox=True, due_at=timezone.now())
    detection.AlertDetector(configured).detect()
    assert Alert.objects.get().destination_id == configured[1].digest


def test_a_groups_incident_ends_when_it_has_approved_and_returns_if_it_withdraws(team, desk, settings, receiver):
    groups.create(people.COMMAND_LINE, "ops", ["root"])
    require_approvals(approvals=1)
    require_approvals(group="ops", approvals=1)
    settings.THREADBOARD_NOTIFY_URLS = []
    desks = []
    for group in ("dba", "ops"):
        settings.THREADBOARD_NOTIFY_GROUP_URLS = [(group, receiver.url)]
        desks.append(Desk(receiver))
    dba, ops = desks
    store(S, asked := ask(input=PUSH))
    ToolRequest.objects.update(in_inbox=True, due_at=timezone.now())
    [for_dba], [for_ops] = dba.deliver()["alerts"], ops.deliver()["alerts"]
    assert for_dba["key"] != for_ops["key"]  # Or one group's end would close the other's incident in a shared pager.

    member = people.token_actor(people.add_token(people.COMMAND_LINE, "dev1"))
    decisions.decide(member, S, asked["id"], "allow", "")
    age_alerts(timedelta(minutes=15))
    [ended] = dba.deliver()["alerts"]
    assert (ended["key"], ended["status"]) == (for_dba["key"], "resolved")
    assert ended["text"] == "Resolved: A request in “Fix the build” no longer waits for dba."
    assert (dba.deliver(), ops.deliver()["severity"]) == (None, "critical")

    decisions.withdraw(member, S, asked["id"])
    assert [(each["key"], each["status"]) for each in dba.deliver()["alerts"]] == [(for_dba["key"], "firing")]


def test_a_group_hears_of_nothing_else(alerted):
    store(S, ask())
    needs_attention("sesn_2")
    assert alerted() == ["general", "general"]


@pytest.mark.parametrize(
    "obstacle",
    [
        lambda team: team.members.clear(),
        lambda team: Destination.objects.update(problem="Down"),
        lambda team: require_approvals(group=""),
    ],
)
def test_everyone_hears_at_once_of_what_the_group_cannot_settle(alerted, team, obstacle):
    obstacle(team)
    store(S, ask(input=PUSH))
    assert sorted(alerted()) == ["dba", "general"]


@pytest.mark.parametrize("separator", [" ", ",", ", ", ";", "\n"])
def test_the_setting_names_a_group_for_each_url(separator):
    given = Environment({"URLS": f"dba=mailto://a?to=b,c{separator}Data%20team=json://d"})
    assert given.named_secret_urls("URLS") == [("dba", "mailto://a?to=b,c"), ("Data team", "json://d")]


@pytest.mark.parametrize(
    "text", ["json://hunter2", "json://hunter2?a=json://b", "dba=hunter2", "a=json://b,json://hunter2"]
)
def test_a_bad_entry_is_refused_without_being_quoted(text):
    with pytest.raises(ImproperlyConfigured, match="Entry") as refusal:
        Environment({"URLS": text}).named_secret_urls("URLS")
    assert "hunter2" not in str(refusal.value)
