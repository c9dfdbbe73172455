import csv
import html
import io
import re

import pytest
from asgiref.sync import async_to_sync

from dashboard.store.calls import progress
from tests.derived.history import S, settle, store_history
from tests.support.events import call, store
from tests.web.reading import link, query_count, words

pytestmark = pytest.mark.django_db


def shown(client, **query):
    return re.findall(r"\?event=(\w+)", client.get("/calls/", query).text)


@async_to_sync
async def csv_rows(response):
    content = b"".join([piece async for piece in response.streaming_content])
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_one_query_says_who_changed_a_file_and_who_allowed_it(viewer, api):
    ids = store_history()
    page = viewer.get("/calls/", {"q": "config/prod.yaml", "writes": 1}).text
    assert re.search("edit config/prod.yaml reviewer Fix the build Done .* Allowed by admin1", words(page))
    assert viewer.get(link(page, "edit <code>")).status_code == 200
    [row] = api.rows("/calls", q="config/prod.yaml", writes=1)
    assert row.pop("at").startswith("2026-03-02T09:")
    assert row == {
        "call_id": ids["edit"],
        "session_id": S,
        "thread_id": "sthr_a",
        "agent_name": "reviewer",
        "tool_name": "edit",
        "input": {"file_path": "config/prod.yaml"},
        "writes": True,
        "outcome": "ok",
        "seconds": 0.001,
        "decided_by": {"type": "user", "name": "admin1"},
    }


def test_the_page_its_csv_and_the_json_filter_alike(viewer, api):
    ids = store_history()
    for query, names in [
        ({"q": "build"}, "denied failed"),
        ({"tool": "read"}, "read"),
        ({"tool": "\0"}, ""),
        ({"outcome": "denied"}, "denied refused"),
        ({"agent": "reviewer"}, "edit"),
        ({"decider": "admin1"}, "denied edit"),
        ({"writes": 1, "outcome": "ok"}, "edit"),
        ({"session_id": S, "writes": 1, "outcome": "ok"}, "edit"),
        ({"session_id": S, "tool": "\0"}, ""),
        ({"session_id": "sesn_2"}, ""),
        ({"environment_id": "env_2"}, ""),
        ({"tool": "read", "to": "2026-03-01"}, ""),
        ({"tool": "read", "to": "2026-03-01", "tz": "Pacific/Honolulu"}, "read"),
        ({"tool": "read", "from": "2026-03-02", "tz": "Pacific/Honolulu"}, ""),
    ]:
        expected = [ids[name] for name in names.split()]
        assert shown(viewer, **query) == expected, query
        assert [row["call_id"] for row in api.rows("/calls", **query)] == expected, query
        assert [row["call_id"] for row in csv_rows(viewer.get("/calls/export.csv", query))] == expected, query


def test_pages_lose_no_call_among_those_of_one_moment(viewer, api):
    store(S, call())
    settle()
    queries = query_count(viewer, "/calls/")
    store(S, *(call(processed_at="2026-03-03T00:00:00Z") for _ in range(120)))
    settle()
    address, seen = "", []
    while address is not None:
        page = viewer.get(f"/calls/{address}").text
        seen += re.findall(r"\?event=(\w+)", page)
        older = re.search(r'href="([^"]*)" rel="next"', page)
        address = older and html.unescape(older[1])
    assert len(set(seen)) == len(seen) == 121
    assert [row["call_id"] for row in api.rows("/calls", limit=50)] == seen
    assert [row["call_id"] for row in csv_rows(viewer.get("/calls/export.csv"))] == seen
    assert query_count(viewer, "/calls/") == queries


def test_an_agents_text_stays_text(viewer):
    store(S, call("<b>tool", {"command": "=cmd <script>\0\ud800"}))
    settle()
    page = viewer.get("/calls/").text
    assert "<b>tool" not in page
    assert "=cmd &lt;script&gt;" in page
    assert csv_rows(viewer.get("/calls/export.csv"))[0]["summary"].startswith("'=cmd")


def test_the_page_says_when_it_is_behind(viewer):
    store(S, call())
    assert "changes in 1 session are not listed yet" in viewer.get("/calls/").text
    settle()
    assert "not listed yet" not in viewer.get("/calls/").text
    progress.ask_for_rebuild()
    assert viewer.get("/calls/export.csv").status_code == 503


def test_the_json_says_when_calls_may_be_missing(api):
    def answer():
        page = api.get("/calls").json()
        return len(page["data"]), page["sessions_behind"], page["rebuilding"]

    store(S, call())
    assert answer() == (0, 1, False)
    settle()
    assert answer() == (1, 0, False)
    progress.ask_for_rebuild()
    assert answer() == (1, 1, True)
    settle()
    assert answer() == (1, 0, False)


def test_the_table_belongs_to_the_section_of_sessions(viewer):
    assert re.search(r'href="/sessions/"\s+aria-current', viewer.get("/calls/").text)


@pytest.mark.parametrize("name", ["q", "outcome", "from", "tz", "before"])
def test_a_bad_filter_is_named(viewer, api, name):
    for address in ("/calls/", "/calls/export.csv"):
        response = viewer.get(address, {name: "|"})
        assert response.status_code == 400
        assert f"“{name}”" in response.text
    assert api.get("/calls", **{"page" if name == "before" else name: "|"}).status_code == 422


@pytest.mark.parametrize("word", ["0", "false", "off", "No", "1", "true", "on", "Yes"])
def test_writes_only_is_on_or_off_as_in_the_json(viewer, api, word):
    ids, is_on = store_history(), word in ("1", "true", "on", "Yes")
    listed = shown(viewer, writes=word)
    assert listed == [row["call_id"] for row in api.rows("/calls", writes=word)]
    assert (ids["read"] not in listed) == is_on
    assert bool(re.search('name="writes"[^>]* checked', viewer.get("/calls/", {"writes": word}).text)) == is_on


def test_writes_must_be_on_or_off(viewer):
    response = viewer.get("/calls/?writes=maybe")
    assert response.status_code == 400
    assert "“writes” must be 1 or 0" in response.text
