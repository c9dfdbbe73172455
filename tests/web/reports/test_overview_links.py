"""The overview agrees with the lists that it links to, and with its own export."""

import html
import re

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone

from dashboard.store.calls import progress
from dashboard.store.ingest.snapshots import record_threads
from tests.support.deriving import catch_up
from tests.support.events import ask, call, confirm, discover, idle, result, session_object, store
from tests.web.reading import link, words
from tests.web.reports.test_overview import at, money, usage

THIRD = "/overview/?from=2026-03-03&to=2026-03-03&tz=Asia/Kathmandu&metadata=team:pay"
MIDNIGHT = 9 * 60 + 15
"""Minutes from the tests' start until 3 March begins in Kathmandu."""


def run(session_id, minutes, cents, team="pay", agent="lead", reason=None):
    when = at(minutes=minutes)
    times = dict.fromkeys(("created_at", "updated_at"), when["processed_at"])
    discover(session_id, title=f"Job {session_id}", agent={"name": agent}, metadata={"team": team}, **times)
    fine, failed, denied = call("read", **when), call(**when), ask(**when)
    later = at(minutes=minutes, seconds=5)
    store(session_id, fine, failed, denied, confirm(denied, "deny", **later), result(fine, **later))
    store(session_id, *(result(each, is_error=True, **later) for each in (failed, denied)))
    store(session_id, usage(cents, minutes=minutes, seconds=6), idle(reason=reason, **at(minutes=minutes, seconds=7)))


@pytest.fixture(autouse=True)
def history(db):
    run("before", MIDNIGHT - 1, 50)
    run("cheap", MIDNIGHT, 100)
    run("dear", MIDNIGHT + 60, 900, agent="=Müller", reason="retries_exhausted")
    run("elsewhere", MIDNIGHT, 7000, team="search")
    run("after", MIDNIGHT + 24 * 60, 8000)
    catch_up()


def rows_at(client, address):
    return client.get(html.unescape(address)).context["rows"]


def exported(client, page):
    async def read(response):
        return b"".join([piece async for piece in response.streaming_content])

    return async_to_sync(read)(client.get(link(page, "Export CSV"))).decode().splitlines()


def test_each_count_is_the_length_of_the_list_that_it_opens(viewer):
    page = viewer.get(THIRD).text
    counts = [(int(count), address) for address, count in re.findall(r'<a href="(/[^"]*)">(\d+)\b', page)]
    assert [count for count, _ in counts] == [2, 1, 6, 2, 2]
    assert [len(rows_at(viewer, address)) for _, address in counts] == [2, 1, 6, 2, 2]
    assert "Rate bash 4 2 100%" in words(page)
    assert len(rows_at(viewer, link(page, "bash"))) == 2
    assert "lead 1 10% $1.00" in words(page)
    assert [session.id for _, session, _ in rows_at(viewer, link(page, "<bdi>lead"))] == ["cheap"]


def test_the_most_expensive_sessions_head_the_list_by_cost(viewer):
    page = viewer.get(THIRD).text
    assert "Whole cost Job dear Failed $9.00 Job cheap Finished $1.00 Here" in words(page)
    assert [session.id for _, session, _ in rows_at(viewer, link(page, "All by cost"))] == ["dear", "cheap"]


def test_the_period_before_shows_the_figures_that_were_compared(viewer):
    page = viewer.get(THIRD).text
    assert "$10.00 at list price Before: $0.50 Sessions 2 1 failed Before: 1, with 0 failed" in words(page)
    assert "Before: 3, with 1 failed Time to decision 5s median, p90 5s Before: 5s" in words(page)
    before = words(viewer.get(f"/overview/{link(page, '2 Mar 2026')}").text)
    assert "Cost $0.50 at list price Sessions 1 0 failed Tool calls 3 1 failed" in before


def test_the_export_has_the_pages_figures_by_day_and_agent(viewer):
    assert exported(viewer, viewer.get(THIRD).text) == [
        "\ufeffday,time_zone,agent,cost_usd,sessions,failed_sessions,calls,failed_calls,denied_calls",
        '"2026-03-03","Asia/Kathmandu","\'=Müller","9.00","1","1","3","1","1"',
        '"2026-03-03","Asia/Kathmandu","lead","1.00","1","0","3","1","1"',
    ]


def test_the_export_counts_a_session_from_an_earlier_day_on_the_first(viewer):
    store("before", call(**at(minutes=MIDNIGHT + 5)))
    catch_up()
    assert exported(viewer, viewer.get(THIRD).text)[2:] == [
        '"2026-03-03","Asia/Kathmandu","lead","1.00","2","0","4","1","1"'
    ]


def test_a_subagent_is_credited_once_its_cost_is_reported(viewer):
    threads = [
        session_object("sthr_0", parent_thread_id=None, usage={"list_cost": money(30)}),
        session_object("sthr_1", parent_thread_id="sthr_0", agent={"name": "tester"}, usage={"list_cost": money(70)}),
    ]
    record_threads("cheap", threads, timezone.now())
    catch_up()
    page = viewer.get(f"/overview/{link(viewer.get(THIRD).text, 'Show each subagent')}").text
    assert "=Müller 90% $9.00 tester 7% $0.70 lead 3% $0.30" in words(page)
    assert exported(viewer, page)[-1].endswith('"tester","0.70","0","0","0","0","0"')


def test_figures_that_are_still_being_counted_say_so_and_are_not_exported(viewer):
    assert "still being counted" not in viewer.get(THIRD).text
    progress.ask_for_rebuild()
    page = viewer.get(THIRD).text
    assert "5 stored sessions are still being counted" in page
    assert viewer.get(link(page, "Export CSV")).status_code == 503
