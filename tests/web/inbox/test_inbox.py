import re
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.store.models import Follower, Session, Workspace
from dashboard.trace.events import OMITTED
from dashboard.web.inbox import views as inbox
from tests.support.events import ask, confirm, discover, store, thread_created
from tests.web.reading import buttons, call_ids, link, query_count, words


@pytest.fixture
def synced(db):
    now = timezone.now()
    Follower.objects.create(id="follower", alive_until=now + timedelta(hours=1))
    Workspace(pk=1, synced_at=now, swept_at=now).save()


def test_waiting_calls_of_all_sessions_are_listed_oldest_first(approver):
    first, second, answered = ask(), ask(), ask()
    store("sesn_2", second, answered, confirm(answered))
    store("sesn_1", first)
    page = approver.get("/").text
    assert call_ids(page) == [first["id"], second["id"]]
    assert "<title>(2) Inbox" in page


def test_a_card_names_the_session_the_thread_the_tool_and_its_server(approver):
    asked = ask("merge", type="agent.mcp_tool_use", mcp_server_name="forge", thread="sthr_b")
    store("sesn_1", thread_created("sthr_a"), thread_created("sthr_b"), asked)
    text = words(approver.get("/").text)
    assert "reviewer #2 asks to run merge on MCP server forge" in text
    assert "Fix the build" in text


@pytest.mark.parametrize(
    ("input", "shown"),
    [
        ({"command": "ls", "unheard_of": {"deep": [1]}}, 'unheard_of 5 lines { "deep": [ 1 ] }'),
        ({"command": "echo ok" + "\n" * 301 + "rm -r data"}, "302 lines echo ok 300 blank lines rm -r data"),
        ({"command": "ls" + " " * 500 + "; rm x"}, "ls 500 blanks ; rm x"),
        ({"path": "a\u202eb\u200bc\U000e0100d\u3164e"}, "a U+202E b U+200B c U+E0100 d U+3164 e"),
        ({"a\x00": "b\ud83d\r\x1b\x1b"}, "a U+0000 b U+D83D U+000D U+001B×2"),
        ({"html": "<script>alert(1)</script>"}, "<script>alert(1)</script>"),
        (["not", "an object"], '[ "not", "an object" ]'),
        ({"text": "x" * 90_000 + "the end"}, "the end"),
    ],
    ids=["unknown key", "blank lines", "blanks", "invisible", "unstorable", "markup", "list", "long"],
)
def test_a_card_hides_nothing_of_the_input_above_its_buttons(approver, input, shown):
    store("sesn_1", ask(input=input))
    assert shown in words(approver.get("/").text).partition("Deny Approve")[0]


def test_invisible_characters_in_names_are_marked(approver):
    discover("sesn_1", title="Safe\u202e", agent={"name": "lead\u200b"})
    store("sesn_1", ask("read\U000e0100"))
    for address in ("/", "/sessions/", "/sessions/sesn_1/"):
        page = approver.get(address).text
        assert "U+202E" in page
        shown = re.sub(r'<option value="[^"]*"', "", page)  # A filter must send back the exact name.
        assert not {"\u202e", "\u200b", "\U000e0100"} & set(shown)


def test_a_huge_input_can_be_approved_only_where_it_is_shown(approver):
    store("sesn_1", ask(input={"content": "x" * 200_000 + "the end"}))
    listed = approver.get("/").text
    alone = approver.get(link(listed, "Read it in full")).text
    assert (buttons(listed), "the end" in listed) == (["Deny"], False)
    assert (buttons(alone), "the end" in alone) == (["Deny", "Approve"], True)


def test_an_input_that_was_not_stored_can_only_be_denied(approver):
    asked = ask() | {OMITTED: {"input": 20_000_000}}
    del asked["input"]
    store("sesn_1", asked)
    assert buttons(approver.get(f"/sessions/sesn_1/requests/{asked['id']}/").text) == ["Deny"]


def test_a_full_inbox_leads_to_the_calls_that_wait_behind(approver):
    calls = [ask() for _ in range(inbox.MAX_OPEN + 3)]
    store("sesn_1", *calls)
    page = approver.get("/").text
    assert len(call_ids(page)) == inbox.MAX_OPEN
    assert "3 more wait behind these" in page
    later = approver.get(link(page, "Next page")).text
    assert call_ids(page) + call_ids(later) == [call["id"] for call in calls]
    assert f"{inbox.MAX_OPEN} other calls wait" in words(later)


def test_more_cards_take_no_more_queries(approver):
    store("sesn_0", ask())
    few = query_count(approver, "/")
    for number in range(1, 6):
        store(f"sesn_{number}", thread_created("sthr_a"), ask(thread="sthr_a"))
    assert query_count(approver, "/") == few


def test_an_empty_inbox_says_that_nothing_waits_when_all_is_synced(approver, synced):
    assert "Nothing waits" in approver.get("/").text


def test_an_empty_inbox_promises_nothing_while_a_session_fails(approver, synced):
    discover("sesn_1")
    Session.objects.update(behind_since=timezone.now(), problem="The API answered 500.")
    text = words(approver.get("/").text)
    assert "Nothing waits" not in text
    assert "Fix the build : The API answered 500." in text


@pytest.mark.parametrize("address", ["/", "/sessions/", "/sessions/sesn_1/"])
def test_every_page_names_a_sync_problem_and_the_last_good_sync(approver, synced, address):
    discover("sesn_1")
    Workspace.objects.update(problem="The key was refused.")
    text = words(approver.get(address).text)
    assert "The key was refused. Last good sync" in text
    assert "Nothing waits" not in text


@pytest.mark.parametrize("address", ["/", "/sessions/", "/sessions/missing/"])
def test_pages_say_that_they_are_simulated_only_in_the_demo(approver, settings, address):
    assert "simulated" not in approver.get(address).text
    settings.THREADBOARD_DEMO = True
    assert "simulated" in approver.get(address).text
