import html
import re

import pytest

from dashboard.store.sessions.transcript import PAGE
from dashboard.trace.events import CATEGORIES, OMITTED
from dashboard.web.transcript import bodies
from tests.support.events import (
    ask,
    blocks,
    call,
    confirm,
    event,
    idle,
    message,
    own_copy,
    result,
    store,
    thread_created,
)
from tests.web.opening import opened
from tests.web.reading import call_ids, link, query_count, words

SESSION = "/sessions/sesn_1/"


def rows(markup):
    found = re.findall(r'<li class="row[^>]*>(.*?)title="Raw JSON"', markup, re.DOTALL)
    return [words(row + ">") for row in found]


def numbers(markup):
    return [int(number) for number in re.findall(r"Line (\d+)", markup)]


def test_a_call_its_decision_and_its_result_are_one_row(viewer):
    asked = ask(input={"command": "make test"}, thread="sthr_a")
    confirmed = confirm(asked)
    store("sesn_1", asked, confirmed)
    store("sesn_1", own_copy(asked), own_copy(confirmed) | {"id": "sevt_x"}, result(asked, "48 passed"), log="sthr_a")
    for address in (SESSION, SESSION + "threads/sthr_a/"):
        page = viewer.get(address).text
        [row] = rows(page)
        assert "bash make test Approved outside Threadboard Done" in row
        assert "48 passed" in opened(viewer, page)
        assert call_ids(page) == [asked["id"]]


def test_a_result_whose_call_is_not_stored_has_a_row_of_its_own(viewer):
    store("sesn_1", result(call(), "Stray output"))
    [row] = rows(viewer.get(SESSION).text)
    assert "Stray output" in row


def test_a_delegation_is_shown_once_and_links_both_threads(viewer):
    sent = event("agent.thread_message_sent", to_session_thread_id="sthr_a", content=blocks("Check it"))
    store("sesn_1", thread_created("sthr_a"), sent, message("Only the lead"))
    received = event("agent.thread_message_received", from_session_thread_id="sthr_main", content=blocks("Check it"))
    store("sesn_1", received, log="sthr_a")
    for address in (SESSION, SESSION + "threads/sthr_a/"):
        page = viewer.get(address).text
        assert sum("lead to reviewer Check it" in row for row in rows(page)) == 1
        assert re.search(rf'letter-address">to\s*<a [^>]*href="{SESSION}threads/sthr_a/"', page)
        assert ("Only the lead" in page) == (address == SESSION)


def test_routine_events_fold_away(viewer):
    store("sesn_1", event("span.model_request_start"), event("session.status_running"), idle())
    assert rows(viewer.get(SESSION).text) == []


@pytest.mark.parametrize(
    ("happened", "shown"),
    [
        (idle(reason="budget_reached"), "out of budget"),
        (idle(reason="brand_new"), "Stopped: brand_new"),
        (event("user.interrupt"), "Interrupted"),
        (event("session.error", error={"type": "billing_error", "message": "No credit"}), "Billing error. No credit"),
        (event("session.future_thing", detail={"a": 1}), 'session.future_thing detail 3 lines { "a": 1 }'),
        (message("Hello", mood="calm"), "Hello mood calm"),
        (message("Later", type="user.message", processed_at=None), "Queued User Later"),
        (event("agent.message", content=[{"type": "image"}]), "Image Not shown"),
        (event("agent.message", **{OMITTED: {"content": 20_000_000}}), "Past the size limit, so not stored: content"),
        (message("nul\x00 half\ud83d"), r"nul\u0000 half\ud83d"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_out_of_the_ordinary_is_shown(viewer, happened, shown):
    store("sesn_1", happened)
    [row] = rows(viewer.get(SESSION).text)
    assert shown in row


@pytest.mark.parametrize("value", [None, 7, "\ud83d\x00", [None, {"text": 1}], {"type": [], "message": {}}], ids=ascii)
def test_every_known_event_is_drawn_whatever_its_fields_hold(viewer, value):
    fields = dict.fromkeys(["content", "input", "name", "error", "stop_reason", "result", "deny_message"], value)
    session = store("sesn_1", *(event(type) | fields for type in CATEGORIES))
    page = viewer.get(SESSION, {"show": "everything"}).text
    assert page.count('<li class="row') == session.events.filter(is_copy=False).count()
    assert "could not be drawn" not in page


def test_markdown_runs_and_loads_nothing(viewer):
    text = (
        "**bold** <img src=x> ![s](https://x.invalid/p) [a](javascript:alert(1)) [b](/logout/) [c](//x.invalid)\n\n"
        "| a |\n|--:|\n| 1 |"
    )
    store("sesn_1", message(text))
    prose = re.search(r'<div class="prose">(.*?)</div>', viewer.get(SESSION).text, re.DOTALL)[1]
    assert "<strong>bold</strong>" in prose
    assert "<img" not in prose
    assert "style=" not in prose
    assert re.findall(r'href="([^"]*)"', prose) == ["https://x.invalid/p"]


def test_a_row_that_cannot_be_drawn_leaves_the_others(viewer, monkeypatch):
    monkeypatch.setattr(bodies, "render_markdown", lambda text: 1 / 0)
    store("sesn_1", message(), call(input={"command": "make test"}))
    broken, sound = rows(viewer.get(SESSION).text)
    assert "could not be drawn" in broken
    assert "make test" in sound


def test_a_big_result_is_clipped_until_someone_asks(viewer):
    called = call()
    store("sesn_1", called, result(called, "x" * 1_000_000 + "the end"))
    page = viewer.get(SESSION).text
    assert "xxx" not in page
    clipped = opened(viewer, page)
    assert len(clipped) < 30_000
    assert "the end" in opened(viewer, clipped)


def test_raw_json_has_the_call_and_its_result(viewer):
    called = call(future_field=1)
    store("sesn_1", called, result(called, "48 passed"))
    raw = words(viewer.get(link(viewer.get(SESSION).text.partition("row-content")[2], "JSON")).text)
    assert '"future_field" : 1' in raw
    assert '"text" : "48 passed"' in raw


def test_paging_back_from_the_newest_shows_each_event_once(viewer):
    store("sesn_1", *(message(f"Line {n}", processed_at="2026-03-02T09:00:00Z") for n in range(PAGE + 20)))
    newest = viewer.get(SESSION).text
    earlier = viewer.get(SESSION + link(newest, "Show earlier")).text
    assert len(numbers(newest)) == PAGE
    assert numbers(earlier + newest) == list(range(PAGE + 20))


def test_a_link_opens_at_its_event_and_pages_on_from_there(viewer):
    lines = [message(f"Line {number}") for number in range(PAGE + 20)]
    store("sesn_1", *lines)
    linked = viewer.get(SESSION, {"event": lines[3]["id"]}).text
    later = viewer.get(SESSION + link(linked, "Show later")).text
    assert numbers(linked + later) == list(range(PAGE + 20))


def test_more_rows_take_no_more_queries(viewer):
    def work(thread):
        done = ask(thread=thread)
        store("sesn_1", thread_created(thread), message(), done, confirm(done), result(done), ask(thread=thread))

    work("sthr_0")
    few = query_count(viewer, SESSION)
    for number in range(1, 6):
        work(f"sthr_{number}")
    assert query_count(viewer, SESSION) == few


@pytest.mark.parametrize("odd", ["a/b", "..", "a?b#c%2F", "~2f", "a b\n", "ид"], ids=ascii)
def test_links_work_whatever_an_id_holds(viewer, odd):
    store(odd, thread_created(odd), ask(id=odd, thread=odd))
    trace = viewer.get(link(viewer.get("/sessions/").text, "<bdi>Fix")).text
    addresses = {html.unescape(found) for found in re.findall(r'href="(/sessions/[^"]+)"', trace)}
    assert {"threads", "events", "requests"} <= {address.split("/")[3] for address in addresses}
    assert {viewer.get(address).status_code for address in addresses} == {200}


@pytest.mark.parametrize("path", ["x/", "%00/", "sesn_1/threads/x/", "sesn_1/events/x/", "sesn_1/requests/x/"])
def test_what_is_not_stored_is_not_found(viewer, path):
    store("sesn_1", message())
    response = viewer.get(f"/sessions/{path}")
    assert (response.status_code, "Go to the inbox" in response.text) == (404, True)
