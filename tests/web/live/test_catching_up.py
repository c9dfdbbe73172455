"""What each live view sends to a page that is behind."""

import pytest

from dashboard.store.models import Session
from dashboard.store.sessions.transcript import MAX_CHANGED_ENTRIES
from dashboard.web.inbox import views as inbox
from dashboard.web.live.views import Outdated
from dashboard.web.sessions import views as sessions
from dashboard.web.transcript.live import TraceView
from tests.support.events import ask, call, confirm, discover, event, idle, message, result, store
from tests.web.reading import call_ids, swaps, words

pytestmark = pytest.mark.django_db


@pytest.fixture
def trace():
    return TraceView("sesn_1", thread_id="", can_decide=True)


class Page:
    def __init__(self, view, cursor):
        self.view, self.cursor = view, cursor
        self.catch_up()

    def catch_up(self):
        self.update = self.view.since(self.cursor, self.view.head())
        self.cursor = self.update.cursor
        return "".join(self.update.swaps)

    def ids(self, prefix, removed=False):
        sent = swaps("".join(self.update.swaps))
        return [swap.id for swap in sent if swap.id.startswith(prefix) and (swap.style == "remove") == removed]


def test_a_result_redraws_the_row_of_its_call(trace):
    called = call()
    store("sesn_1", called)
    page = Page(trace, 0)
    drawn = page.ids("row-")
    store("sesn_1", result(called, "48 passed"))
    assert ">Done<" in page.catch_up()
    assert page.ids("row-") == drawn
    assert page.catch_up() == ""


def test_a_call_that_comes_after_its_result_takes_over_the_row(trace):
    called = call()
    store("sesn_1", result(called, "48 passed"))
    page = Page(trace, 0)
    stray = page.ids("row-")
    store("sesn_1", called)
    assert ">Done<" in page.catch_up()
    assert page.ids("row-", removed=True) == stray


@pytest.mark.parametrize("count", [MAX_CHANGED_ENTRIES + 1, 6 * MAX_CHANGED_ENTRIES])
def test_a_burst_is_counted_and_not_drawn(trace, count):
    session = store("sesn_1", *(message() for _ in range(count)))
    page = Page(trace, 0)
    assert (page.ids("row-"), page.cursor) == ([], session.change)
    assert f'data-burst="{count}"' in "".join(page.update.swaps)


def test_a_message_leaves_the_header_and_the_threads_alone(trace, django_assert_max_num_queries):
    store("sesn_1", ask(thread="sthr_a", processed_at="2026-03-02T09:30:00Z"))
    page = Page(trace, 0)
    assert (len(page.ids("session-header")), len(page.ids("thread-"))) == (1, 1)
    store("sesn_1", message())
    with django_assert_max_num_queries(8):
        page.catch_up()
    assert page.ids("") == page.ids("row-") != []


def test_a_call_enters_the_errors_when_its_result_fails():
    called = call()
    store("sesn_1", called, message())
    page = Page(TraceView("sesn_1", "", can_decide=True, show="errors"), 0)
    assert page.ids("row-") == []
    store("sesn_1", result(called, "No such file", is_error=True))
    assert "No such file" in page.catch_up()


def test_a_page_learns_which_previews_have_ended(trace):
    store("sesn_1", message(), idle(thread="sthr_a"))
    store("sesn_1", event("span.model_request_end"), log="sthr_b")
    store("sesn_1", event("span.model_request_end"), event("span.model_request_start"), log="sthr_writing_again")
    assert Page(trace, 0).ids("preview-of-", removed=True) == ["preview-of-sthr_a", "preview-of-sthr_b"]


def test_a_page_that_is_ahead_of_the_database_is_outdated(trace):
    with pytest.raises(Outdated):
        Page(trace, store("sesn_1", message()).change + 1)


def test_an_answer_makes_room_for_the_next_card_and_leaves_its_own_input_alone(monkeypatch):
    monkeypatch.setattr(inbox, "MAX_OPEN", 1)
    first, second = ask(input={"command": "uptime"}), ask()
    store("sesn_1", first, second)
    page = Page(inbox.InboxView(can_decide=True), inbox.InboxCursor((), 0))
    assert "1 more waits behind these" in words("".join(page.update.swaps))
    store("sesn_1", confirm(first))
    sent = page.catch_up()
    assert "Approved outside Threadboard" in words(sent)
    assert "uptime" not in words(sent)
    assert (call_ids(sent), 'id="behind" hidden' in sent) == ([second["id"]], True)


def test_the_session_list_sends_only_the_rows_that_changed_or_left():
    for session_id in ("sesn_1", "sesn_2", "sesn_3"):
        discover(session_id)
    page = Page(sessions.SessionListView(address=""), sessions.SessionListCursor((), (), ""))
    store("sesn_2", ask())
    Session.objects.filter(pk="sesn_3").delete()
    sent = page.catch_up()
    assert "waits for approval of" in sent
    assert 'data-rows="session-sesn_2 session-sesn_1"' in sent
    assert page.ids("session-") == ["session-sesn_2"]
