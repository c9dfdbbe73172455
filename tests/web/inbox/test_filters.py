import re

import pytest

from dashboard.web.inbox import bulk, views
from tests.support.events import ask, confirm, discover, store, thread_created
from tests.web.reading import buttons, call_ids, link, subscription, swaps, words


def run(command, **fields):
    return ask(input={"command": command}, **fields)


def ids(*calls):
    return [call["id"] for call in calls]


def queue(page):
    return words(page.partition('id="queue">')[2].partition("</ol>")[0])


def changes_since(page):
    held = subscription(page)
    view = views.InboxView(**held["of"])
    return "".join(view.since(view.read_cursor(held["cursor"]), view.head()).swaps)


@pytest.fixture
def calls(db):
    asked = [run("make"), run("ls", thread="sthr_a"), ask("edit", {"file_path": "a.py"}), run("make"), run("pwd")]
    discover("sesn_aaaaaa")
    discover("sesn_bbbbbb")
    store("sesn_aaaaaa", thread_created("sthr_a"), *asked[:3])
    store("sesn_bbbbbb", *asked[3:])
    return asked


def test_the_queue_says_what_each_call_does_and_in_which_session(approver, calls):
    assert re.fullmatch(
        "make ×2 .* 2 sessions ls .* Fix the build aaaaaa a.py .* Fix the build aaaaaa pwd .* Fix the build bbbbbb",
        queue(approver.get("/").text),
    )


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", [0, 3, 1, 2, 4]),
        ("session_id=sesn_bbbbbb", [3, 4]),
        ("agent=reviewer", [1]),
        ("tool=bash&session_id=sesn_aaaaaa&agent=", [0, 1]),
        ("group=session", [0, 1, 2, 3, 4]),
        ("group=agent", [0, 3, 2, 4, 1]),
        ("group=tool", [0, 3, 1, 4, 2]),
        ("tool=%00", []),
    ],
)
def test_the_address_filters_and_groups_and_identical_calls_are_adjacent(approver, calls, query, expected):
    assert call_ids(approver.get(f"/?{query}").text) == [calls[place]["id"] for place in expected]


@pytest.mark.parametrize("address", ["/?group=colour", "/?start=x", "/bulk/matching/?start=x"])
def test_a_bad_address_is_explained(approver, address):
    refused = approver.get(address)
    assert (refused.status_code, "must be" in refused.text) == (400, True)


def test_a_filter_that_matches_nothing_says_how_many_others_wait(approver, calls):
    page = approver.get("/?tool=write").text
    assert "5 other calls wait" in words(page)
    assert "No call matches this filter" in page
    assert 'id="inbox-empty"' not in page
    assert link(page, "Show all") == "/"


def test_a_filtered_page_receives_only_matching_cards_and_counts_the_rest(approver, calls):
    page = approver.get("/?tool=edit").text
    assert changes_since(page) == ""
    edit = ask("edit")
    store("sesn_bbbbbb", run("date"), edit)
    sent = changes_since(page)
    assert call_ids(sent) == ids(edit)
    assert "5 other calls wait" in words(sent)


def test_filters_are_offered_only_when_several_calls_wait(approver, calls):
    page = approver.get("/").text
    assert link(page, '<bdi class="clipped">reviewer') == "/?agent=reviewer"
    store("sesn_bbbbbb", confirm(calls[4]))
    assert 'id="inbox-controls" hidden' in changes_since(page)


def test_identical_calls_are_reviewed_together_and_their_count_follows_answers(approver, calls):
    page = approver.get("/").text
    review = approver.get(link(page, "Decide 2 identical calls"), follow=True).text
    assert call_ids(review) == ids(calls[0], calls[3])
    store("sesn_aaaaaa", confirm(calls[0]))
    links = [swap.html for swap in swaps(changes_since(page)) if swap.id.startswith("identical-")]
    assert ["hidden" in each for each in links] == [True, True]


def test_select_all_takes_what_matches_beyond_the_page_and_nothing_later(approver, calls, monkeypatch):
    monkeypatch.setattr(views, "MAX_OPEN", 1)
    review = approver.get(link(approver.get("/?tool=bash").text, "Select all 4")).url
    store("sesn_bbbbbb", run("rm -r data"))
    assert call_ids(approver.get(review).text) == ids(calls[0], calls[1], calls[3], calls[4])


def test_select_all_past_the_limit_takes_the_oldest_and_says_so(approver, calls, monkeypatch):
    monkeypatch.setattr(bulk, "MAX_AT_ONCE", 2)
    review = approver.get("/bulk/matching/", follow=True).text
    assert "5 calls match. These are the oldest 2" in review
    assert (call_ids(review), buttons(review)) == (ids(*calls[:2]), ["Deny 2", "Approve 2"])


def test_a_viewer_is_offered_no_selection(viewer, calls):
    assert "/bulk/" not in viewer.get("/?group=tool").text
    assert viewer.get("/bulk/matching/").status_code == 403
