from html.parser import HTMLParser

from django.utils.html import strip_tags

from dashboard.actions.remote import agents
from dashboard.trace.dialect import delegation_of
from tests.support.clients import signed_in
from tests.web.agents.conftest import both_dialects, create, sent

TEAM = "/agents/starter-team/"


class Form(HTMLParser):
    """What a browser would post from the page's inputs and text areas."""

    def __init__(self, response):
        super().__init__()
        self.fields, self._area = {}, None
        self.feed(response.text)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self._area = attrs["name"] if tag == "textarea" else None
        if tag == "input" and (attrs["type"] not in ("radio", "checkbox") or "checked" in attrs):
            self.fields[attrs["name"]] = attrs.get("value", "")

    def handle_data(self, data):
        if self._area:
            self.fields[self._area], self._area = data.removeprefix("\n"), None


def words(response):
    return " ".join(strip_tags(response.text).split())


@both_dialects
def test_a_viewer_sees_rosters_versions_and_what_runs_unasked(rig, api, outside):
    member = create(api, "<b>member</b>", system="First prompt")["id"]
    create(api, "lead", callable_agents=[member])
    outside(f"/agents/{member}", system="Second prompt")
    viewer = signed_in("viewer")
    rig.sim.record_requests()

    page = viewer.get("/agents/")
    assert len(rig.sim.received) == 1
    assert "pinned to version 1 Version 2 is newer" in words(page)
    assert "Runs without asking read glob grep web_search web_fetch Asks first write edit bash" in words(page)
    assert "<b>member" not in page.text
    assert "Second prompt" in viewer.get(f"/agents/{member}/").text
    assert "First prompt" in viewer.get(f"/agents/{member}/?version=1").text
    refused = [f"/agents/{member}/?version=3", "/agents/nobody/", "/agents/new/", TEAM]
    assert [viewer.get(url).status_code for url in refused] == [404, 404, 403, 403]


def test_the_list_says_why_it_cannot_be_read(rig, admin, settings):
    rig.sim.faults.refuse(401)
    assert "refused the key" in admin.get("/agents/").text
    settings.ANTHROPIC_API_KEY = ""
    assert "No API key is set. Set ANTHROPIC_API_KEY" in admin.get("/agents/").text


def test_a_lost_reply_keeps_what_was_typed_and_shows_what_exists(rig, api, admin):
    member = create(api, "member")["id"]
    typed = {"name": "lead", "system": "Be brief.", "tool_bash": "off", "callable": member, "skills": "xlsx"}
    typed |= {"mcp_0_name": "tracker", "mcp_0_url": "https://example.com/mcp"}
    form = Form(admin.get("/agents/new/")).fields | typed
    rig.sim.faults.drop_reply(method="POST")
    page = admin.post("/agents/new/", form | {"mcp_0_policy": "ask"})
    assert page.status_code == 504
    assert "An agent of this name exists" in page.text
    kept = Form(page).fields
    assert all(kept[name] == value for name, value in typed.items())
    assert kept["key"] != form["key"]


@both_dialects
def test_the_starter_team_is_created_once_by_a_double_click(rig, admin):
    form = Form(admin.get(TEAM)).fields | {"reviewer-name": "critic"}
    assert admin.post(TEAM, form).url == admin.post(TEAM, form).url
    assert [body["name"] for body in sent(rig)] == ["critic", "test-writer", "researcher", "engineering-lead"]
    lead, *members = agents.list_agents()
    assert {pin.agent_id for pin in delegation_of(lead).roster} == {member["id"] for member in members}


def test_a_team_that_fails_midway_is_finished_without_doubles(rig, admin):
    rig.sim.faults.drop_reply(method="POST")
    unconfirmed = admin.post(TEAM, Form(admin.get(TEAM)).fields)
    rig.sim.faults.refuse(400, method="POST")
    refused = admin.post(TEAM, Form(unconfirmed).fields)
    assert (unconfirmed.status_code, refused.status_code) == (504, 400)
    assert "Created so far: reviewer." in words(refused)
    assert admin.post(TEAM, Form(refused).fields).status_code == 302
    assert len(agents.list_agents()) == 4


def test_one_bad_member_stops_the_whole_team_before_it_is_sent(rig, admin):
    page = admin.post(TEAM, Form(admin.get(TEAM)).fields | {"lead-model": ""})
    assert 'id="id_lead-model_error" role="alert">This field is required.' in page.text
    page = admin.post(TEAM, Form(admin.get(TEAM)).fields | {"lead-model": "m" * 256})
    assert "engineering-lead: The model has 256 characters" in page.text
    assert sent(rig) == []
