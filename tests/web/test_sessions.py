import re

from dashboard.web.pages.sessions import PAGE
from tests.events import ask, discover, store
from tests.web.reading import link, query_count, words


def test_an_empty_list_says_what_to_do(viewer):
    assert "Start one with the API" in viewer.get("/sessions/").text


def test_a_row_says_what_its_session_waits_for(viewer):
    store("sesn_1", ask())
    assert "Fix the build Waiting for approval lead" in words(viewer.get("/sessions/").text)


def test_paging_shows_each_session_once_though_all_began_together(viewer):
    discover("sesn_0")
    few = query_count(viewer, "/sessions/")
    for number in range(1, PAGE + 5):
        discover(f"sesn_{number}")
    first = viewer.get("/sessions/").text
    second = viewer.get("/sessions/" + link(first, "Older")).text
    listed = re.findall(r'href="/sessions/(sesn_\d+)/"', first + second)
    assert len(listed) == len(set(listed)) == PAGE + 5
    assert query_count(viewer, "/sessions/") == few


def test_a_broken_page_address_gives_the_first_page(viewer):
    discover("sesn_1")
    for before in ("\x00", "9" * 18 + "-x", "soon"):
        assert "Fix the build" in viewer.get("/sessions/", {"before": before}).text
