import re
from datetime import timedelta
from html import unescape

import pytest
from django.utils import timezone

from dashboard.store.models import Follower, Workspace
from dashboard.store.sessions.latest import MAX_KEPT_LENGTH, latest_of
from dashboard.trace.activity import Activity, Latest, Step, activity
from dashboard.trace.status import STATE_GROUPS, State
from tests.support.events import ask, call, confirm, event, idle, message, result, running, store, thread_created
from tests.support.memory import with_peak_bytes
from tests.web.reading import query_count

S = "sesn_1"


def line(client):
    found = re.search('<p class="activity.*?</p>', client.get("/sessions/").text, re.DOTALL)
    return found and " ".join(unescape(re.sub("<.*?>", "", found[0])).split())


def test_a_row_follows_a_subagent_from_asking_to_running_to_the_last_message(viewer):
    store(S, running(), message("Fix it", "user.message"))
    assert line(viewer) == "User: Fix it"
    store(S, thread_created("t", "tester"), running("t"), asked := ask(input={"command": "pytest\n -q"}, thread="t"))
    assert line(viewer) == "tester waits for approval of bash: pytest -q"
    store(S, confirm(asked), running("t"), quick := call("read"), result(quick))
    assert line(viewer) == "tester is running bash: pytest -q"
    store(S, result(asked), message("<b>Green</b>"), log="t")
    assert line(viewer) == "tester: <b>Green</b>"
    store(S, message("Done"), idle())
    assert line(viewer) == "lead: Done"


def test_a_call_that_was_denied_or_left_in_an_earlier_turn_is_not_running(viewer):
    store(S, running(), call(), idle(), running(), message("Again"), call(permission="deny"))
    store(S, asked := ask(), confirm(asked, "deny"))
    assert line(viewer) == "lead: Again"


@pytest.mark.parametrize(
    ("error", "shown"),
    [({"message": "Token expired"}, "Token expired"), ({"type": "billing_error"}, "Billing error"), ("No", "No")],
)
def test_a_failed_session_shows_its_error_until_it_goes_on(viewer, error, shown):
    store(S, running(), message(), event("session.error", error=error), idle(reason="retries_exhausted"))
    assert line(viewer) == shown
    assert "1 error" in viewer.get("/sessions/").text
    store(S, running(), message("Recovered"), idle())
    assert line(viewer) == "lead: Recovered"


@pytest.mark.parametrize("text", ["word ", "é", "😀", "a😀", "\\", "\0"])
def test_only_the_start_of_a_long_message_is_kept(viewer, text):
    store(S, message("Report " + text * 50_000))
    assert len(latest_of([S])[S].message.text) == MAX_KEPT_LENGTH
    assert line(viewer).startswith("lead: Report ")


def test_a_long_call_with_lone_surrogates_is_quoted(viewer):
    store(S, running(), call(input={"command": "echo " + "\ud800 " * 9000}))
    assert line(viewer).startswith("lead is running bash: echo ")


@pytest.mark.parametrize("length", [9000, 90_000])
@pytest.mark.parametrize("permission", ["allow", "ask"])
def test_a_long_write_is_named_by_its_path_in_the_list_and_its_lane(viewer, length, permission):
    store(S, running(), call("write", {"content": "x" * length, "file_path": "/w/a.py"}, permission=permission))
    assert line(viewer).endswith(" write: /w/a.py")
    assert " write: /w/a.py" in viewer.get(f"/sessions/{S}/timeline/").text


def test_the_name_of_a_calls_only_text_can_show_it_to_be_a_password(viewer):
    store(S, running(), call("login", {"password": "Xk9mP2vLq8Rt4"}))
    assert line(viewer) == "lead is running login: ⟦password⟧"


def test_ordinary_rows_share_their_queries(viewer):
    store(S, running(), message("word " * 5000))
    queries = query_count(viewer, "/sessions/")
    for number in range(5):
        store(f"other_{number}", running(), message("word " * 5000))
    assert query_count(viewer, "/sessions/") == queries


@pytest.mark.django_db
def test_long_events_are_held_one_at_a_time():
    ids, size = [f"sesn_{number}" for number in range(12)], 1_000_000
    for session_id in ids:
        store(session_id, running(), message("word " * (size // 5)))
    _, peak = with_peak_bytes(lambda: latest_of(ids))
    assert peak < 6 * size


def test_the_wording_serves_one_thread():
    latest = Latest(open_call=Step("agent.tool_use", "a.py", tool_name="read"))
    assert activity(State.BLOCKED, latest, "tester #2") == Activity("tester #2 waits for the result of read", "a.py")
    assert activity(State.FINISHED, latest, "tester #2") is None


def test_each_state_is_in_one_plain_state_and_a_finer_address_stays_selected(viewer):
    assert sorted(state for states in STATE_GROUPS.values() for state in states) == sorted(State)
    assert "selected>Only out of budget<" in viewer.get("/sessions/?state=out_of_budget").text


def test_the_sync_status_gives_the_older_of_its_two_checks(viewer):
    now = timezone.now()
    swept = now - timedelta(seconds=15)
    Follower.objects.create(pk="f", alive_until=now + timedelta(minutes=5))
    Workspace(pk=1, synced_at=now, swept_at=swept).save()
    assert f'Up to date <time datetime="{swept.isoformat()}"' in viewer.get("/sessions/").text
