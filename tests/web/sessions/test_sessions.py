import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.store.models import Session
from dashboard.store.search.query import Query
from dashboard.web.sessions.forms import SessionFilterForm
from dashboard.web.sessions.views import PAGE_SIZE, SEARCH_PAGE_SIZE, SessionListView
from tests.store.search.test_search import ANY_TEXT, index_all
from tests.support.events import ask, discover, event, message, store
from tests.web.reading import link, query_count, swaps, words


def ids(markup):
    return re.findall(r'href="/sessions/sesn_(\w+)/"', markup)


def all_pages(client, **parameters):
    page = client.get("/sessions/", parameters).text
    listed = ids(page)
    while "Next page" in page:
        page = client.get("/sessions/" + link(page, "Next page")).text
        listed += ids(page)
    return listed


def test_an_empty_list_says_what_to_do(viewer):
    assert "No sessions yet" in viewer.get("/sessions/").text
    assert "No sessions match" in viewer.get("/sessions/?state=failed").text


def test_a_row_says_what_its_session_waits_for(viewer):
    store("sesn_1", ask())
    assert "Fix the build lead waits for approval of bash : ls Waiting for approval lead" in words(
        viewer.get("/sessions/").text
    )


def test_an_imported_session_is_marked(viewer):
    discover("sesn_1")
    Session.objects.update(imported=True)
    assert "Fix the build Imported" in words(viewer.get("/sessions/").text)


@pytest.mark.parametrize(
    ("address", "listed"),
    [
        ("", "cba"),
        ("sort=cost", "acb"),
        ("sort=duration", "bac"),
        ("state=waiting", "a"),
        ("state=blocked,waiting", "a"),
        ("state=idle,waiting", "cba"),
        ("agent=scribe", "c"),
        ("errors=1", "b"),
        ("errors=0", "ca"),
        ("from=2026-03-05", "cb"),
        ("from=2026-03-03&to=2026-03-04", "b"),
        ("from=0001-01-01&to=9999-12-31", "cba"),
        ("q=needle", "ba"),
        ("q=needle&errors=0", "a"),
        ("q=needle&sort=cost", "ab"),
        ("q=SCRIBE", "c"),
    ],
)
def test_filters_sorts_and_search_combine(viewer, address, listed):
    usage = event("session.usage", usage={"list_cost": {"amount": "500"}})
    store("sesn_a", usage, ask(input={"command": "grep needle"}, processed_at="2026-03-02T10:00:00Z"))
    store("sesn_b", event("session.error", error={"message": "No needle"}, processed_at="2026-03-05T00:00:00Z"))
    discover("sesn_c", agent={"name": "scribe"}, created_at="2026-04-01T00:00:00Z", updated_at="2026-04-01T00:00:00Z")
    index_all()
    assert ids(viewer.get(f"/sessions/?{address}").text) == list(listed)


@pytest.mark.parametrize("sort", ["activity", "cost", "duration"])
def test_paging_shows_each_session_once_though_all_are_level(viewer, sort):
    discover("sesn_0")
    few = query_count(viewer, "/sessions/")
    for number in range(1, PAGE_SIZE + 5):
        discover(f"sesn_{number}")
    discover("sesn_other", agent={"name": "scribe"})
    listed = all_pages(viewer, sort=sort, agent="lead")
    assert len(listed) == len(set(listed)) == PAGE_SIZE + 5
    assert query_count(viewer, "/sessions/") == few


def test_a_search_pages_through_every_session_that_it_finds(viewer):
    store("sesn_0", message("needle"))
    index_all()
    few = query_count(viewer, "/sessions/?q=needle")
    for number in range(1, 2 * SEARCH_PAGE_SIZE + 6):
        store(f"sesn_{number}", message("hay" if number % 2 else "needle"))
    index_all()
    assert all_pages(viewer, q="needle") == [str(number) for number in range(2 * SEARCH_PAGE_SIZE + 4, -1, -2)]
    assert query_count(viewer, "/sessions/?q=needle") == few


@pytest.mark.parametrize(
    "address",
    ["state=asleep", "sort=name", "errors=2", "to=2026-02-30", "from=2026-03-02&to=2026-03-01", f"before={'9' * 18}-x"],
)
def test_a_bad_parameter_is_named_and_the_typed_text_is_kept(viewer, address):
    response = viewer.get(f"/sessions/?{address}&q=needle")
    assert response.status_code == 400
    assert f"“{address.partition('=')[0]}” must be" in response.text
    assert 'value="needle"' in response.text


@settings(max_examples=50)
@given(name=st.sampled_from(list(SessionFilterForm({}).fields)) | st.just("q"), text=ANY_TEXT)
def test_any_text_is_a_valid_query_and_no_parameter_breaks_the_page(viewer, name, text):
    discover("sesn_1")
    status = viewer.get("/sessions/", {name: text.encode(errors="surrogatepass")}).status_code
    assert status in ((200,) if name in ("q", "agent") else (200, 400))


def test_a_snippet_starts_at_a_whole_word():
    assert Query("needle").snippet("haystack " * 20 + "needle")[0].text == "…" + "haystack " * 5


def test_a_snippet_is_text_and_opens_at_its_event(viewer):
    said = [message(f"<b>{number}</b> needle \0") for number in range(4)]
    store("sesn_1", *said)
    index_all()
    page = viewer.get("/sessions/?q=Needle").text
    assert "&lt;b&gt;0&lt;/b&gt; <mark>needle</mark>" in page
    assert re.findall(r'href="/sessions/sesn_1/\?event=(\w+)&amp;body=\d+&amp;mark=needle"', page) == [
        each["id"] for each in said[:2]
    ]
    assert viewer.get(link(page, "More matches")).text.count("<mark>needle</mark>") == 4


def test_the_page_says_when_the_index_is_behind_or_the_query_was_cut(viewer):
    store("sesn_1", message("needle"))
    assert "catching up" in viewer.get("/sessions/?q=needle").text
    index_all()
    assert "catching up" not in viewer.get("/sessions/?q=needle").text
    assert "only its start" in viewer.get("/sessions/", {"q": "needle " * 9000}).text


def test_the_rows_of_a_search_update_but_gain_no_others(viewer):
    discover("sesn_1")
    wanted = json.loads(viewer.get("/sessions/?q=build").context["subscription"])
    view = SessionListView(**wanted["of"])
    discover("sesn_2")
    store("sesn_1", ask())
    [row] = swaps("".join(view.since(view.read_cursor(wanted["cursor"]), view.head()).swaps))
    assert (row.id, "waits for approval of" in row.html) == ("session-sesn_1", True)
