import re

import pytest
from django.forms import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from dashboard.store.models import AuditEntry, Session
from dashboard.trace.fields import text_of
from dashboard.web.steering.forms import DollarsField
from tests.support.clients import Api, signed_in
from tests.support.following import stored
from tests.support.waiting import until
from tests.web.reading import words
from tests.web.steering.wire import keyed, posts

in_preview = pytest.mark.parametrize("rig", ["preview"], indirect=True)
cents_of = DollarsField().clean


def form(choice, **more):
    fields = {"title": "Tidy up", "message": "Line one\r\nLine <two>", "key": "one"}
    return {"agent": choice["agent_id"], "environment": choice["environment_id"], **fields, **more}


@given(st.integers(0, 10**10), st.sampled_from(["{}", "${}", " $ {} "]), st.sampled_from(["", ","]))
def test_dollars_become_exactly_their_cents(cents, pattern, grouping):
    assert cents_of(pattern.format(f"{cents // 100:{grouping}}.{cents % 100:02}")) == cents


@pytest.mark.parametrize(("typed", "cents"), [("5", 500), ("5.", 500), (".5", 50), ("19.9", 1990), ("1,000", 100_000)])
def test_dollars_may_be_short(typed, cents):
    assert cents_of(typed) == cents


@pytest.mark.parametrize("typed", ["", ".", "$", "-1", "1,50", "0,500", "1.005", "1e3", "nan", "9" * 5000])
def test_ambiguous_dollars_are_refused(typed):
    with pytest.raises(ValidationError):
        cents_of(typed)


def test_the_form_starts_one_session_and_opens_it_with_its_first_message(rig, approver, choice):
    page = approver.get("/sessions/new/", {"agent": choice["agent_id"]}).text
    assert re.findall(r'value="([^"]*)" selected', page) == [choice["agent_id"]]
    first, second = (approver.post("/sessions/new/", form(choice, budget="$12.50")) for _ in range(2))
    session = Session.objects.get()
    assert first.url == second.url == f"/sessions/{session.id}/"
    assert (session.title, session.budget_cents, len(posts(rig, "/sessions"))) == ("Tidy up", 1250, 1)
    entries = AuditEntry.objects.order_by("number").values_list("action", "session_id")
    assert list(entries) == [("session.started", ""), ("action.done", session.id)]
    rig.start()
    until(lambda: "Line one\nLine <two>" in [text_of(event.get("content")) for event in stored(session.id)])


def test_a_refusal_keeps_what_was_typed_even_if_nothing_can_be_listed(rig, approver, choice):
    rig.sim.faults.refuse(529, times=None)
    reply = approver.post("/sessions/new/", form(choice, budget="7"))
    assert reply.status_code == 502
    for kept in ("Line one\r\nLine &lt;two&gt;", 'value="Tidy up"', 'value="7"', *choice.values(), "overloaded"):
        assert kept in reply.text
    assert 'name="key" value="one"' not in reply.text


@pytest.mark.parametrize(
    "bad", [{"budget": "0"}, {"budget": "lots"}, {"agent": ""}, {"agent": "\0"}, {"title": "t" * 501}, {"message": " "}]
)
def test_bad_input_sends_nothing(rig, approver, choice, bad):
    assert approver.post("/sessions/new/", form(choice, **bad)).status_code == 422
    assert posts(rig, "/sessions") == []


def test_only_admins_create_an_environment_and_the_form_keeps_its_text(rig, approver):
    fields = {"message": "Half a thought", "key": "one"}
    assert "Ask an admin" in approver.get("/sessions/new/").text
    assert approver.post("/environments/new/", fields).status_code == 403
    assert Api("scripted", "approver").post("/environments", {}).status_code == 403
    assert signed_in("viewer").get("/sessions/new/").status_code == 403
    page = signed_in("admin").post("/environments/new/", fields).text
    assert "Half a thought" in page
    assert "selected>threadboard-default" in page
    assert len(posts(rig, "/environments")) == 1


CLOSED = {"type": "limited", "allowed_hosts": [], "allow_package_managers": False, "allow_mcp_servers": False}


@pytest.mark.parametrize(
    ("fields", "body", "networking"),
    [
        ({}, None, CLOSED),
        (
            {"network": "packages", "hosts": "example.com, *.example.org"},
            wider := {
                "type": "limited",
                "allowed_hosts": ["example.com", "*.example.org"],
                "allow_package_managers": True,
                "allow_mcp_servers": True,
            },
            wider,
        ),
        ({"network": "unrestricted"}, {"type": "unrestricted"}, {"type": "unrestricted"}),
    ],
)
def test_an_environment_reaches_only_what_was_chosen(rig, api, fields, body, networking):
    assert signed_in("admin").post("/environments/new/", {"key": "one", **fields}).status_code == 200
    assert api.post("/environments", {"name": "ci"} | ({"networking": body} if body else {})).status_code == 201
    assert [sent["config"]["networking"] for sent in posts(rig, "/environments")] == [networking] * 2
    assert [entry.details["networking"] for entry in AuditEntry.objects.filter(action="environment.created")] == [
        networking
    ] * 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"hosts": "https://example.com"}, "is not a host"),
        ({"hosts": "example.com " * 101}, "at most 100 hosts"),
        ({"hosts": "example.com", "network": "unrestricted"}, "Only a limited network"),
        ({"hosts": "example.com", "network": "other"}, "Select a valid choice"),
    ],
)
def test_an_invalid_network_is_refused_and_the_form_keeps_it(rig, fields, cause):
    reply = signed_in("admin").post("/environments/new/", {"key": "one", **fields})
    assert (reply.status_code, posts(rig, "/environments")) == (422, [])
    assert cause in reply.text
    assert f'value="{fields["hosts"]}"' in reply.text


def test_a_session_is_not_started_elsewhere_while_a_new_environment_is_half_described(rig, choice):
    admin, fields = signed_in("admin"), form(choice, hosts="example.com")
    assert (admin.post("/sessions/new/", fields).status_code, posts(rig, "/sessions")) == (422, [])
    page = admin.post("/environments/new/", fields).text
    assert ('value="example.com"' in page, 'value="Tidy up"' in page) == (False, True)


def test_json_creates_an_environment_and_a_session_in_it(rig, api, choice):
    environment = api.post("/environments", {"name": "ci"}).json()
    assert environment in api.rows("/environments")
    body = choice | {"environment_id": environment["id"], "title": "Nightly", "message": "Go"}
    first, second = (keyed(api, "/sessions", body, "one") for _ in range(2))
    assert (first.status_code, first.json()["title"]) == (201, "Nightly")
    assert rig.sim.session_ids() == [first.json()["id"]] == [second.json()["id"]]
    assert api.post("/sessions", body | {"budget": 5}).status_code == 422


@pytest.mark.parametrize("unread_at", [0, 1])
def test_a_repeat_sends_no_second_message_when_only_one_try_can_read_the_agent(rig, api, choice, unread_at):
    for attempt in range(2):
        if attempt == unread_at:
            rig.sim.faults.refuse(529, method="GET", path="/agents")
        assert keyed(api, "/sessions", choice | {"message": "Go"}, "one").status_code == 201
    (session_id,) = rig.sim.session_ids()
    assert [event["type"] for event in rig.sim.log(session_id)].count("user.message") == 1


@in_preview
def test_an_agent_that_cannot_be_read_is_started_in_the_way_that_both_dialects_take(rig, api, choice):
    rig.sim.faults.refuse(529, method="GET", path="/agents")
    assert api.post("/sessions", choice | {"message": "Go"}).status_code == 201
    assert len(posts(rig, "/events")) == 1


@in_preview
def test_the_preview_creates_then_sends_and_has_no_budget(rig, api, choice, settings):
    assert api.post("/sessions", choice | {"message": "Go"}).status_code == 201
    settings.THREADBOARD_DIALECT = "preview"
    assert api.post("/sessions", choice | {"budget_cents": 500}).status_code == 422
    assert [set(body) for body in posts(rig, "/sessions")] == [{"agent", "environment_id"}]
    assert len(posts(rig, "/events")) == 1


@in_preview
def test_a_first_message_that_fails_waits_in_the_composer(rig, api, approver, choice):
    rig.sim.faults.refuse(529, times=None, method="POST", path="/events")
    page = approver.post("/sessions/new/", form(choice), follow=True).text
    assert "The session was created, but sending its first message failed" in words(page)
    assert "Line one\nLine &lt;two&gt;</textarea>" in page
    reply = api.post("/sessions", choice | {"message": "Go"})
    assert reply.status_code == 502
    assert reply.json()["session_id"] in rig.sim.session_ids()
