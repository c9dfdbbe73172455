"""The list, the header, the timeline and the inspector agree on how many errors a session has."""

import re

import pytest

from dashboard.store.models import ToolCall
from tests.simulator.harness import Api
from tests.store.ingest.test_recordings import PLAIN_STREAMS, TURNS, streamed
from tests.support.deriving import catch_up
from tests.support.events import ask, call, confirm, custom_call, event, idle, own_copy, result, store
from tests.support.recordings import needs_recordings, sdk_calls


def shown_counts(client, session_id):
    def number(address, pattern):
        found = re.search(pattern, client.get(address).text, re.DOTALL)
        return int(found[1]) if found else 0

    catch_up()
    page = f"/sessions/{session_id}/"
    timeline = client.get(f"{page}timeline/").json()
    marks = [(row[2], row[6]) for _, rows in timeline["spans"] for row in rows]
    error_events = marks.count(("error", ""))
    return {
        "list": number(f"/sessions/?q={session_id}", r'class="bad">(\d+) error'),
        "header": number(page, r'first-error/"[^>]*>(\d+) error'),
        "Errors filter": error_events + client.get(page, {"show": "errors"}).text.count("row tool-call"),
        "timeline": timeline["errors"],
        "timeline's marks": error_events + marks.count(("tool", "failed")),
        "inspector": number(f"{page}inspector/tools/", r"(\d+) errors? in all"),
        "inspector's table": error_events + number(f"{page}inspector/tools/", r"counting (\d+) failed"),
        "table of calls": error_events + ToolCall.objects.filter(session_id=session_id, outcome="failed").count(),
    }


def agreed_count(client, session_id):
    counts = shown_counts(client, session_id)
    assert len(set(counts.values())) == 1, counts
    return counts["list"]


def test_denials_do_not_count_and_a_failed_model_request_counts_once(viewer):
    denied, forbidden, failed = ask(), call(permission="deny"), call()
    store("sesn_1", denied, confirm(denied, "deny"), forbidden, failed)
    store("sesn_1", *(result(each, is_error=True) for each in (denied, forbidden, failed)))
    model_request = [event("span.model_request_start"), event("span.model_request_end", is_error=True)]
    store("sesn_1", *model_request, event("session.error"))
    assert agreed_count(viewer, "sesn_1") == 2


@pytest.mark.parametrize("order", [list, reversed])
def test_a_call_with_another_id_in_each_log_counts_as_one_call(viewer, order):
    failed, denied = custom_call(thread="sthr_1"), ask(thread="sthr_1")
    own_failed, own_denied = (own_copy(each) | {"id": f"{each['id']}_own"} for each in (failed, denied))
    primary = [failed, denied, confirm(denied, "deny"), result(failed, is_error=True)]
    own = [own_failed, own_denied, result(own_failed, is_error=True), result(own_denied, is_error=True)]
    for log, each in order([*(("", each) for each in primary), *(("sthr_1", each) for each in own)]):
        store("sesn_1", each, log=log)
    assert agreed_count(viewer, "sesn_1") == 1


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("waiting", [ask, custom_call])
def test_the_interrupt_of_a_waiting_call_is_no_error(viewer, order, waiting):
    failure = [failed := call(), result(failed, is_error=True)]
    interrupt = [asked := waiting(), idle(asked), result(asked, is_error=True), event("user.interrupt"), idle()]
    for each in order([*failure, *interrupt]):
        store("sesn_1", each)
    assert agreed_count(viewer, "sesn_1") == 1
    assert viewer.get("/sessions/sesn_1/").text.count('call-state bad">Failed') == 1


@pytest.mark.slow
def test_the_counts_agree_in_the_demos_history(viewer):
    api = Api()
    try:
        api.sim.start_demo()
        past = api.sim.session_ids()[:12]
        for session_id in past:
            store(session_id, *api.sim.log(session_id))
            for thread in api.sim.threads(session_id)[1:]:
                store(session_id, *api.sim.log(session_id, thread["id"]), log=thread["id"])
    finally:
        api.close()
        api.server.stop()
    assert sum(agreed_count(viewer, session_id) for session_id in past) > 0


@needs_recordings
@pytest.mark.parametrize("name", [*TURNS, *PLAIN_STREAMS, "ui-02.sse", "ui-03.sse"])
@pytest.mark.slow
def test_the_counts_agree_in_the_recordings(viewer, name):
    store("sesn_1", *(sdk_calls(name, "events.stream") if name in TURNS else streamed(name)))
    agreed_count(viewer, "sesn_1")
