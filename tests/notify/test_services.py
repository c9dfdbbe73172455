"""What Apprise really sends to each kind of service."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.notify import destinations
from dashboard.notify.messages import Entry, Message, Severity
from dashboard.store.models import Alert
from tests.support.events import ask, confirm, discover, store

pytestmark = pytest.mark.slow

PAGERS = {
    "pagerduty://routing@key": ("dedup_key", "event_action", "resolve"),
    "splunk://routing@key": ("entity_id", "message_type", "RECOVERY"),
    "pagertree://int_abcdefghijk": ("id", "event_type", "resolve"),
    "signl4://secret": ("X-S4-ExternalID", "X-S4-Status", "resolved"),
    "incidentio://source/token": ("deduplication_key", "status", "resolved"),
    "ilert://key": ("alertKey", "eventType", "RESOLVE"),
    "squadcast://key": ("event_id", "status", "resolve"),
    "firehydrant://token": ("idempotency_key", "status", "CLOSED"),
    "goalert://127.0.0.1/8b799edf-6f98-4d3a-9be7-2862fb4e5752": ("dedup", "action", "close"),
    "opsimate://token@127.0.0.1": ("id", "status", "resolved"),
}


@pytest.mark.parametrize("url", PAGERS)
def test_a_pager_gets_an_incident_for_each_call_and_its_end(desk_for, url):
    desk, (key, status, resolved) = desk_for(url), PAGERS[url]
    store("sesn_1", ask(), second := ask())
    opened = [desk.deliver(), desk.deliver()]
    assert [got[key] for got in opened] == [alert.incident for alert in Alert.objects.order_by("pk")]
    assert opened[0][key] != opened[1][key]
    assert opened[1].get(status) != resolved
    store("sesn_1", confirm(second))
    ended = desk.deliver()
    assert (ended[key], ended[status]) == (opened[1][key], resolved)
    assert desk.deliver() is None


def test_pagerduty_gets_a_severity_a_link_and_details_beside_those_of_its_url(desk_for):
    desk = desk_for("pagerduty://routing@key?+team=shop")
    store("sesn_1", asked := ask())
    got = desk.deliver()
    assert got["links"] == [{"href": f"https://board.example/sessions/sesn_1/requests/{asked['id']}/"}]
    assert got["payload"]["severity"] == "warning"
    assert {"team": "shop", "call_id": asked["id"]}.items() <= got["payload"]["custom_details"].items()


def test_splunk_is_paged_by_a_waiting_call_and_by_a_test(desk_for, receiver):
    desk = desk_for("splunk://routing@key")
    store("sesn_1", ask())
    desk.deliver()
    destinations.send_test("admin")
    assert [got["message_type"] for got in receiver.received] == ["CRITICAL", "CRITICAL"]


def test_a_pager_whose_answer_was_lost_is_told_of_the_end(desk_for, receiver):
    desk, receiver.status = desk_for("pagerduty://routing@key"), 504
    store("sesn_1", asked := ask())
    desk.deliver()
    store("sesn_1", confirm(asked))
    assert desk.deliver()["event_action"] == "resolve"


@pytest.mark.parametrize("url", ["opsgenie://key", "jira://key"])
def test_opsgenie_is_closed_by_alias_and_gets_a_test(desk_for, receiver, url):
    desk = desk_for(url)
    store("sesn_1", asked := ask())
    opened = desk.deliver()
    assert (opened["priority"], opened["details"]["kind"]) == ("P3", "waiting")
    store("sesn_1", confirm(asked))
    desk.deliver()
    assert receiver.paths[-1].endswith(f"/alerts/{opened['alias']}/close?identifierType=alias")
    assert list(destinations.send_test("admin").values()) == [""]
    assert receiver.received[-1]["message"] == "Threadboard: a test"


@pytest.mark.parametrize(
    "url",
    [
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "gchat://workspace/key/token",
        "workflow://127.0.0.1:443/workflow/signature",
        "rocket://web/token@127.0.0.1",
        f"wxteams://{'a' * 80}",
        f"discord://{'1' * 24}/{'t' * 64}?format=markdown",
        "tgram://123456789:abcdefg_hijklmnop/100",
        "incidentio://source/token",
    ],
)
def test_a_link_arrives_whole(desk_for, url):
    desk = desk_for(url)
    store("sesn_01-a", asked := ask())
    assert f"https://board.example/sessions/sesn_01-a/requests/{asked['id']}/" in json.dumps(desk.deliver())


def test_a_text_message_fits_with_its_link(desk_for):
    desk = desk_for(f"msgbird://{'a' * 25}/15551230000/15551230001")
    discover(title="A long title " * 20)
    store("sesn_1", asked := ask())
    text = desk.deliver()["body"]
    assert 150 < len(text) <= 160
    assert text.endswith(f"…\nhttps://board.example/sessions/sesn_1/requests/{asked['id']}/")


@given(st.lists(st.tuples(st.integers(1, 400), st.integers(1, 150)), min_size=1, max_size=9), st.integers(20, 900))
def test_a_body_fits_any_limit_and_has_only_whole_links(lengths, limit):
    entries = [
        Entry("key", "waiting", Severity.WARNING, "x" * text, f"https://b/{'p' * path}/") for text, path in lengths
    ]
    body = Message("Title", tuple(entries), "https://b/").body(limit)
    links = {word for word in body.split() if word.startswith("h")}
    assert len(body) <= limit
    assert links
    assert links <= {"https://b/", *(entry.link for entry in entries)}
