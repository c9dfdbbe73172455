"""Filters, find and links on a session's page."""

import html
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dashboard.store.models import Session
from dashboard.store.sessions.matching import MAX_FIND_LENGTH, matches
from dashboard.store.sessions.transcript import PAGE, Transcript
from tests.support.events import (
    ask,
    call,
    confirm,
    event,
    idle,
    message,
    own_copy,
    result,
    running,
    store,
    thread_created,
)
from tests.web.reading import HTMX, link, words

SESSION = "/sessions/sesn_1/"


def shown(markup):
    return re.findall(r'<li class="row[^>]*data-event-id="([^"]*)"', markup)


def ids(*events):
    return [each["id"] for each in events]


def opened_at(markup):
    target = re.search(r'data-row="([^"]*)"', markup)[1]
    return re.search(rf'id="{target}"[^>]*data-event-id="([^"]*)"', markup)[1]


def count(markup):
    return re.search("<output>(.*)</output>", markup)[1]


def test_each_filter_keeps_its_own_rows(viewer):
    said, passed, failed, asked = message(), call(), call(), ask()
    span, error, stopped = event("span.model_request_start"), event("session.error"), idle(reason="budget_reached")
    replies = result(passed), result(failed, is_error=True), confirm(asked)
    store("sesn_1", said, passed, failed, asked, span, error, stopped, *replies)
    expected = {
        "": ids(said, passed, failed, asked, error, stopped),
        "messages": ids(said),
        "tools": ids(passed, failed, asked),
        "errors": ids(failed, error, stopped),
        "approvals": ids(asked),
        "everything": ids(said, passed, failed, asked, span, error, stopped),
    }
    assert {show: shown(viewer.get(SESSION, {"show": show}).text) for show in expected} == expected
    assert viewer.get(SESSION, {"show": "unknown"}).status_code == 404


def test_routine_events_do_not_fill_a_page(viewer):
    said = message()
    store("sesn_1", said, *(each for _ in range(PAGE) for each in (running(), event("session.usage"), idle())))
    assert shown(viewer.get(SESSION).text) == ids(said)


def test_paging_keeps_the_filter(viewer):
    pairs = [(call(), message()) for _ in range(PAGE + 5)]
    store("sesn_1", *(each for pair in pairs for each in pair))
    newest = viewer.get(SESSION, {"show": "tools"}).text
    earlier = viewer.get(SESSION + link(newest, "Show earlier"), headers=HTMX).text
    assert shown(earlier + newest) == [called["id"] for called, _ in pairs]


@pytest.mark.parametrize("page", ["?", "?show=messages&", "threads/sthr_a/?", "threads/sthr_b/?show=errors&"])
def test_a_link_to_any_event_opens_at_its_row(viewer, page):
    asked, span = ask(thread="sthr_a"), event("span.model_request_start")
    done = result(asked)
    store("sesn_1", thread_created("sthr_b"), asked, span)
    store("sesn_1", own_copy(asked), done, *(message() for _ in range(PAGE)), log="sthr_a")
    for linked, row in [(asked, asked), (done, asked), (span, span)]:
        assert opened_at(viewer.get(f"{SESSION}{page}event={linked['id']}", follow=True).text) == row["id"]


def test_find_counts_the_whole_session_and_steps_round(viewer):
    first, called = message("Привет, МИР"), call()
    store("sesn_1", first, *(message() for _ in range(PAGE)), called, result(called, "мир"))
    page = viewer.get(SESSION, {"find": "Мир"}).text
    seen = []
    for _ in range(3):
        seen.append((count(page), opened_at(page)))
        page = viewer.get(SESSION + link(page, "↓")).text
    assert seen == [("1 of 2", first["id"]), ("2 of 2", called["id"]), ("1 of 2", first["id"])]


def test_a_count_is_sent_again_only_once_the_session_has_changed(viewer):
    store("sesn_1", message("needle"))
    page = viewer.get(SESSION, {"find": "needle"}).text
    recount = SESSION + html.unescape(re.search(r'id="recount"[^>]*hx-get="([^"]*)"', page)[1])
    assert viewer.get(recount, headers=HTMX).status_code == 204
    store("sesn_1", message("another needle"))
    assert count(viewer.get(recount, headers=HTMX).text) == "1 of 2"


@pytest.mark.parametrize("text", ["content", "agent.message", "sevt_", "ntwo", "u043", "%", "_", "\x00", "elsewhere"])
def test_find_sees_only_what_a_reader_of_that_thread_would(viewer, text):
    store("sesn_1", thread_created("sthr_a"), message("elsewhere"))
    store("sesn_1", message("one\ntwo мир"), log="sthr_a")
    assert count(viewer.get(SESSION + "threads/sthr_a/", {"find": text}).text) == "No match"


def test_find_refuses_a_text_past_its_limit(viewer):
    store("sesn_1", message())
    assert f"at most {MAX_FIND_LENGTH} characters" in words(
        viewer.get(SESSION, {"find": "x" * (MAX_FIND_LENGTH + 1)}).text
    )


ALPHABET = 'aAnu0 %_\\"\n\x00\x7féÉяЯσΣ中😀'


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text(ALPHABET, max_size=12), min_size=3, max_size=8), st.text(ALPHABET, min_size=1, max_size=2))
def test_find_agrees_with_a_plain_search_of_the_text(db, texts, sought):
    Session.objects.all().delete()
    said = [call(None, {"command": text}) for text in [*texts, f"a{sought.upper()}a"]]
    store("sesn_1", *said)
    expected = [each["id"] for each in said if sought.casefold() in each["input"]["command"].casefold()]
    assert [match.event_id for match in matches(Transcript("sesn_1"), sought)] == expected
