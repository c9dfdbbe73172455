import re
from datetime import timedelta
from html import unescape

import pytest
from django.utils import timezone

from dashboard.store.models import Follower, Workspace
from dashboard.store.sessions.latest import MAX_READ_LENGTH, latest_of
from dashboard.trace.activity import Activity, Latest, Step, activity
from dashboard.trace.status import STATE_GROUPS, State
from tests.support.events import ask, call, confirm, event, idle, message, result, running, store, thread_created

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
def test_only_the_start_of_a_long_message_is_loaded(viewer, text):
    store(S, message("Report " + text * 50_000))
    assert len(latest_of([S])[S].message.data["content"][0]["text"]) < MAX_READ_LENGTH
    assert line(viewer).startswith("lead: Report ")


def test_a_long_call_that_cannot_be_read_in_part_still_names_its_tool(viewer):
    store(S, running(), call(input={"command": "\ud800 " * 9000}))
    assert line(viewer) == "lead is running bash"


def test_the_wording_serves_one_thread():
    latest = Latest(open_call=Step("agent.tool_use", {"input": {"path": "a.py"}}, tool_name="read"))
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
