import pytest
from django.utils import timezone

from dashboard.store.ingest import snapshots
from tests.support.events import ask, discover, event, message, own_copy, store, thread_created


def test_a_session_shows_its_status_cost_and_waiting_count(api):
    discover("sesn_1", title="Audit", status="running", usage={"list_cost": {"amount": "187", "currency": "USD"}})
    store("sesn_1", ask())
    session = api.get("/sessions/sesn_1").json()
    expected = {"id": "sesn_1", "title": "Audit", "status": "running", "waiting": 1, "cost_cents": 187}
    assert expected.items() <= session.items()
    assert api.rows("/sessions") == [session]


@pytest.mark.parametrize(
    ("q", "found"), [("BUILD", "a"), ("scribe", "b"), ("sesn_b", "b"), ("%", "b"), ("", "ba"), ("\0", "")]
)
def test_search_matches_title_agent_or_id(api, q, found):
    discover("sesn_a", title="Fix the build")
    discover("sesn_b", title="100% coverage", agent={"name": "scribe"})
    assert [row["id"][-1] for row in api.rows("/sessions", q=q)] == list(found)


def test_a_session_that_arrives_between_pages_shifts_nothing(api):
    for number in range(5):
        discover(f"sesn_{number}", created_at=f"2026-03-0{1 + number // 3}T09:00:00.000001Z")
    pages = api.pages("/sessions", limit=2)
    first = next(pages)
    discover("sesn_new", created_at="2026-04-01T00:00:00Z")
    assert [[row["id"][-1] for row in page] for page in (first, *pages)] == [["4", "3"], ["2", "1"], ["0"]]


def test_a_child_known_only_from_events_has_the_primary_as_parent(api):
    store("sesn_1", thread_created("sthr_child", "reviewer"))
    snapshots.record_threads("sesn_1", [{"id": "sthr_main", "parent_thread_id": None}], timezone.now())
    threads = {row["id"]: row for row in api.rows("/sessions/sesn_1/threads", limit=1)}
    assert threads["sthr_main"]["parent_thread_id"] is None
    assert threads["sthr_child"]["parent_thread_id"] == "sthr_main"
    assert threads["sthr_child"]["agent_name"] == "reviewer"


def test_each_log_comes_back_as_received_and_in_order(api):
    primary = [thread_created("sthr_child"), message("a\0b\ud800\u2028"), event("new.type", n=10**30)]
    asked = ask(thread="sthr_child")
    own = [own_copy(asked), message("only in the child's log")]
    store("sesn_1", asked, *reversed(primary))
    store("sesn_1", *own, log="sthr_child")
    snapshots.record_threads("sesn_1", [{"id": "sthr_main"}], timezone.now())
    assert api.rows("/sessions/sesn_1/events", limit=3) == [*primary, asked]
    assert api.rows("/sessions/sesn_1/threads/sthr_main/events") == [*primary, asked]
    assert api.rows("/sessions/sesn_1/threads/sthr_child/events", limit=1) == own


def test_events_of_one_instant_are_each_paged_once(api):
    events = [message(processed_at="2026-03-02T09:00:00Z") for _ in range(5)]
    store("sesn_1", *events)
    assert api.rows("/sessions/sesn_1/events", limit=2) == events


def test_a_page_of_huge_events_ends_early(api):
    store("sesn_1", *[message("x" * 5_000_000) for _ in range(3)])
    assert [len(page) for page in api.pages("/sessions/sesn_1/events", limit=1000)] == [2, 1]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("limit", limit) for limit in ("0", "-1", "1001", "many", "9" * 5000)],
        *[("page", page) for page in ("2", "a.b", "\0", "é.é")],
    ],
    ids=lambda value: ascii(value[:10]),
)
def test_a_bad_parameter_is_named(api, name, value):
    response = api.get("/sessions", **{name: value})
    assert response.status_code == 422
    assert response.json()["detail"].startswith(f"{name}: ")


def test_the_cursor_of_another_list_is_refused(api):
    store("sesn_1", message(), message())
    cursor = api.get("/sessions/sesn_1/events", limit=1).json()["next_page"]
    assert api.get("/sessions", page=cursor).status_code == 422


@pytest.mark.parametrize(
    "route",
    [
        "/sessions/none",
        "/sessions/%00/events",
        "/sessions/%ED%A0%80/threads",
        "/sessions/sesn_1/threads/%00/events",
        "/sessions/",
        "/docs",
        "/",
    ],
)
def test_what_does_not_exist_is_a_json_404(api, route):
    discover("sesn_1")
    response = api.get(route)
    assert response.status_code == 404
    assert response.json()["detail"]


@pytest.mark.parametrize("route", ["/agents", "/environments"])
def test_a_list_that_cannot_be_read_upstream_says_why(api, settings, route):
    settings.ANTHROPIC_API_KEY = settings.ANTHROPIC_AUTH_TOKEN = ""
    response = api.get(route)
    assert response.status_code == 502
    assert "No API key is set" in response.json()["detail"]
