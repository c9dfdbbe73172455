"""Environment and metadata: how they are shown, and how they narrow pages and JSON."""

import html

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.store.ingest import catalog
from dashboard.web.inbox.views import InboxView
from dashboard.web.sessions import views
from tests.support.deriving import catch_up
from tests.support.events import START, ask, discover, event, store
from tests.web.reading import call_ids, subscription, words

pytestmark = pytest.mark.django_db

REPOSITORY = {"type": "github_repository", "url": "https://github.com/example/shop", "checkout": {"name": "fix"}}
SESSIONS = {
    "sesn_a": {"environment_id": "env_1", "metadata": {"team": "pay", "url": "https://x/1"}},
    "sesn_b": {"environment_id": "env_1", "metadata": {"team": "payments", "note": "team:pay"}},
    "sesn_c": {"environment_id": "env_2", "metadata": {"team": "pay"}},
}


@pytest.fixture
def calls():
    networking = {"type": "limited", "allowed_hosts": ["a.example", "b.example"], "allow_package_managers": True}
    catalog.record_environments([{"id": "env_1", "name": "<production>", "config": {"networking": networking}}])
    asked = {}
    for session_id, fields in SESSIONS.items():
        agent = {"id": "agent_1", "name": "lead", "version": 7}
        discover(session_id, agent=agent, resources=[REPOSITORY], vault_ids=["vlt_1"], deployment_id="depl_1", **fields)
        store(session_id, call := ask(input={"command": session_id}))
        asked[session_id] = call["id"]
    return asked


def text(response):
    return html.unescape(words(response.text))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"environment_id": "env_1"}, "ab"),
        ({"metadata": "team:pay"}, "ac"),
        ({"metadata": ["team:pay", "url:https://x/1"]}, "a"),
        ({"metadata": ["team:pay", ""], "environment_id": "env_2"}, "c"),
        ({"metadata": ["team:pay", "team:payments"]}, ""),
        ({"metadata": "team:\0"}, ""),
    ],
)
def test_every_page_and_list_is_narrowed_alike(viewer, api, calls, query, expected):
    ids = [f"sesn_{letter}" for letter in expected]
    assert sorted(row["id"] for row in api.rows("/sessions", limit=1, **query)) == ids
    assert [row["session_id"] for row in api.rows("/requests", **query)] == ids
    assert call_ids(viewer.get("/", query).text) == [calls[each] for each in ids]
    assert sorted(session.id for _, session, _ in viewer.get("/sessions/", query).context["rows"]) == ids
    catch_up()
    overview = viewer.get("/overview/", query | {"to": START.date().isoformat()}).context
    assert (overview["sessions"], overview["calls"]) == (len(ids), len(ids))


def test_a_pair_without_a_colon_is_refused_with_the_cause(viewer, api):
    for page in ("/", "/sessions/", "/overview/"):
        response = viewer.get(page, {"metadata": "pay"})
        assert (response.status_code, "must be KEY:VALUE" in response.text) == (400, True)
    assert [api.get(route, metadata="pay").status_code for route in ("/sessions", "/requests")] == [422, 422]


def test_live_updates_and_links_keep_every_pair(viewer, calls, monkeypatch):
    query = "metadata=team%3Apay&metadata=url%3Ahttps%3A%2F%2Fx%2F1"
    inbox = subscription(viewer.get(f"/?{query}").text)
    store("sesn_c", event("session.updated", metadata={"team": "pay", "url": "https://x/1"}))
    store("sesn_b", event("session.updated", metadata={"url": "https://x/1"}))
    view = InboxView(**inbox["of"])
    assert call_ids("".join(view.since(view.read_cursor(inbox["cursor"]), view.head()).swaps)) == [calls["sesn_c"]]

    monkeypatch.setattr(views, "PAGE_SIZE", 1)
    page = html.unescape(viewer.get(f"/sessions/?{query}").text)
    assert f'href="?{query}&before=' in page
    assert f'href="/overview/?{query}"' in page


def test_the_controls_appear_only_when_there_is_a_choice(viewer):
    discover("sesn_a", environment_id="env_1")
    for page in ("/sessions/", "/overview/"):
        assert not {'name="environment_id"', 'name="metadata"'} & set(viewer.get(page).text.replace(">", " ").split())
    discover("sesn_b", environment_id="env_2", metadata={"team": "pay"})
    for page in ("/sessions/", "/overview/"):
        assert all(part in viewer.get(page).text for part in ('<option value="env_2"', '<option value="team:pay"'))


def test_a_card_and_the_page_say_the_reach_and_what_is_unknown(viewer, calls):
    catalog.record_names({"vlt_1": "GitHub bot", "depl_1": "Nightly"})
    reach = "<production> network: 2 hosts, package registries example/shop"
    assert reach in text(viewer.get("/"))
    assert "env_2 network unknown" in text(viewer.get("/"))
    page = text(viewer.get("/sessions/sesn_a/"))
    assert all(part in page for part in (reach, "vault GitHub bot", "lead version 7", "deployment Nightly"))
    discover("sesn_bare")
    assert "session-context" not in viewer.get("/sessions/sesn_bare/").text


def test_more_cards_take_no_more_queries_for_their_reach(viewer, calls):
    def queries():
        with CaptureQueriesContext(connection) as seen:
            viewer.get("/")
        return sum("store_environment" in each["sql"] or "store_resourcename" in each["sql"] for each in seen)

    before = queries()
    discover("sesn_d", environment_id="env_3", vault_ids=["vlt_2"])
    store("sesn_d", ask(), ask())
    assert 0 < queries() == before


def test_json_has_the_lists_filters_and_the_context(api, calls):
    discover("sesn_z", agent={"name": "solo"}, usage={"list_cost": {"amount": "500"}})
    day = START.date().isoformat()

    def listed(**query):
        return "".join(row["id"][-1] for row in api.rows("/sessions", limit=2, **query))

    assert (listed(state="waiting,failed"), listed(agent="solo"), listed(errors="1")) == ("cba", "z", "")
    assert (listed(**{"from": day, "to": day}, state="", errors=""), listed(to="2001-01-01")) == ("zcba", "")
    assert (listed(sort="cost")[0], listed(sort="activity")[0]) == ("z", "c")
    for bad in ({"state": "asleep"}, {"sort": "size"}, {"from": day, "to": "2001-01-01"}):
        assert api.get("/sessions", **bad).status_code == 422
    expected = SESSIONS["sesn_a"] | {"agent_id": "agent_1", "agent_version": 7, "deployment_id": "depl_1"}
    assert expected.items() <= api.get("/sessions/sesn_a").json().items()
