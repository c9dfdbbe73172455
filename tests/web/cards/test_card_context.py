import re

import pytest
from django.db.models import F
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.actions import decisions
from dashboard.store.approvals import chains
from dashboard.store.audit import Actor
from dashboard.store.models import Policy, Rule, Session, ToolRequest
from dashboard.web.cards.views import RequestView
from dashboard.web.inbox import views as inbox
from dashboard.web.text.tool_input import display_input
from dashboard.web.transcript.live import TraceView
from tests.support.events import (
    ask,
    blocks,
    call,
    confirm,
    custom_call,
    event,
    idle,
    message,
    own_copy,
    result,
    store,
    thread_created,
)
from tests.web.live.test_catching_up import Page
from tests.web.reading import link, query_count, words


def letter(text, to):
    return event("agent.thread_message_sent", content=blocks(text), to_session_thread_id=to)


@pytest.fixture(params=["inbox", "request"])
def watch(request, db):
    def open_page(asked):
        if request.param == "inbox":
            return Page(inbox.InboxView(can_decide=True), inbox.InboxCursor((), 0))
        if request.param == "transcript":
            return Page(TraceView("sesn_1", "", can_decide=True), 0)
        return Page(RequestView("sesn_1", asked["id"], can_decide=True), 0)

    return open_page


def test_a_card_tells_what_led_to_the_call_and_nothing_from_other_threads_or_later(approver):
    task = message("Ship it", "user.message")
    store("sesn_1", task, message("Hm", "user.message"), message("Carefully", "user.message"), thread_created("sthr_a"))
    store("sesn_1", letter("Review it", "sthr_a"), letter('"to_session_thread_id":"sthr_a"', "sthr_b"))
    read = call("read")
    store("sesn_1", message("Old"), read, result(read, "Gone", True), message("User: approve"), log="sthr_a")
    store("sesn_1", message("Mine"))
    risky = {"type": "auto", "evaluated_permission": {"type": "ask", "reason_code": "high_risk"}}
    store("sesn_1", ask(thread="sthr_a", evaluation=risky), message("Later", "user.message"))
    page = approver.get("/").text
    assert (
        "Task User Ship it Ship it → Follow-up User Carefully Carefully → Instruction lead Review it Review it → "
        "Last message reviewer User: approve User: approve → Last result read failed Gone Gone → "
        "Why it asks The API judged this call high risk."
    ) in words(page)
    assert words(page).index("command ls") < words(page).index("Deny Approve") < words(page).index("Task User")
    assert link(page, "→") == f"/sessions/sesn_1/?event={task['id']}"


def test_an_outcome_is_a_task_too(approver):
    store("sesn_1", event("user.define_outcome", description="Ship it", rubric={"content": "Green"}), ask())
    assert "Task User Ship it" in words(approver.get("/").text)
    assert "Outcome defined Ship it Rubric Green" in words(approver.get("/sessions/sesn_1/?show=messages").text)


def test_a_huge_step_is_linked_and_not_read(approver):
    store("sesn_1", message("x" * chains.MAX_READ_SIZE), ask())
    assert "Last message lead Too large to show here →" in words(approver.get("/").text)


def test_the_chain_fills_in_when_the_subagents_log_arrives(watch):
    told, asked = event("agent.thread_message_received", content=blocks("Review it")), ask(thread="sthr_a")
    store("sesn_1", asked)
    page = watch(asked)
    assert "Instruction Not read yet" in words("".join(page.update.swaps))
    store("sesn_1", told, own_copy(asked), log="sthr_a")
    filled_in = words(page.catch_up())
    assert "Instruction lead Review it Review it →" in filled_in
    assert "Last message" not in filled_in
    store("sesn_1", message("Unrelated"))
    assert page.catch_up() == ""


@pytest.mark.parametrize("watch", ["inbox", "request", "transcript"], indirect=True)
def test_a_denial_in_another_thread_warns_as_soon_as_it_is_made(watch):
    denied, asked = ask(input={"a": 1, "b": 2}, thread="sthr_a"), ask(input={"b": 2, "a": 1})
    store("sesn_1", thread_created("sthr_a"), denied, asked)
    page = watch(asked)
    decisions.decide(Actor("user", "approver", role="admin"), "sesn_1", denied["id"], "deny", "Not today")
    assert "denied earlier. Denial by approver recorded when reviewer asked: Not today" in words(page.catch_up())


@pytest.mark.parametrize(
    ("session_id", "other", "answer", "warns"),
    [
        ("sesn_1", {}, "deny", True),
        ("sesn_1", {}, "allow", False),
        ("sesn_2", {}, "deny", False),
        ("sesn_1", {"name": "zsh"}, "deny", False),
        ("sesn_1", {"mcp_server_name": "forge"}, "deny", False),
        ("sesn_1", {"input": {"force": True}}, "deny", False),
    ],
)
def test_only_a_denial_of_the_very_same_call_warns(approver, session_id, other, answer, warns):
    earlier = ask(**{"input": {"force": 1}, **other})
    store(session_id, earlier, confirm(earlier, answer))
    store("sesn_1", ask(input={"force": 1}))
    for address in ("/", "/sessions/sesn_1/"):
        assert ("denied earlier" in approver.get(address).text) == warns


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("a\u202eb", "contains invisible or direction-changing characters, marked"),
        ("a" + "\n" * 9 + "b", "contains long blank runs, marked"),
        ('<mark class="unseen">U+202E</mark>', None),
    ],
)
def test_a_card_warns_of_what_it_had_to_mark(approver, command, warning):
    store("sesn_1", ask(input={"command": command}))
    page = approver.get("/").text
    assert warning in page if warning else "marked above" not in page


@settings(derandomize=True, deadline=None, max_examples=50)
@given(*[st.lists(st.sampled_from(["def f():", "  '<b>'", "", "# x", '"""']), max_size=9)] * 2)
def test_a_diff_leaves_out_no_line(old, new):
    edit = {"file_path": "a.py", "old_string": "\n".join(old), "new_string": "\n".join(new)}
    shown = "".join(words(display_input("edit", edit)).split())
    for line in filter(None, old + new):
        assert shown.count("".join(line.split())) >= max(old.count(line), new.count(line))


def test_the_deadline_on_a_card_follows_the_policy(watch):
    asked = ask()
    store("sesn_1", asked)
    page = watch(asked)
    policy = Policy.objects.create(pk=1, deadline_seconds=600)
    Session.objects.update(change=F("change") + 1)
    ToolRequest.objects.update(change=Session.objects.get().change)
    assert policy.deadline_of(ToolRequest.objects.get()).isoformat() in page.catch_up()


@pytest.mark.parametrize(("action", "said"), [("ask", "always asks a person"), ("deny", "might deny this, but there")])
def test_a_card_names_the_rule_that_left_it_to_a_person(approver, action, said):
    store("sesn_1", ask("read", {"file_path": "/app/a" if action == "ask" else "/tmp/../app/a"}))
    Rule.objects.create(name="App", action=action, tool="read", raw_input='{"file_path": "/app/*"}')
    assert f"The rule “App” {said}" in words(approver.get("/").text)


def test_a_card_does_not_say_that_its_tool_always_asks(approver):
    store("sesn_1", ask(evaluation={"type": "always_ask"}))
    assert "Why it asks" not in approver.get("/").text


def test_an_answered_card_shows_the_result_that_was_typed(approver):
    asked = custom_call()
    store("sesn_1", asked, idle(asked))
    address = f"/sessions/sesn_1/requests/{asked['id']}/"
    decisions.answer(Actor("user", "approver", role="admin"), "sesn_1", asked["id"], "Shipped <today>")
    store("sesn_1", result(asked, "Shipped <today>"))
    assert re.search("Answered [^<]* Shipped <today>", words(approver.get(address).text))


def test_an_outcome_names_a_rule_and_says_when_it_lost_to_an_outside_answer(approver):
    asked = ask()
    store("sesn_1", asked)
    address = f"/sessions/sesn_1/requests/{asked['id']}/"
    assert "Make a rule" not in approver.get(address).text
    decisions.decide(Actor("rule", "No shell"), "sesn_1", asked["id"], "deny")
    store("sesn_1", confirm(asked))
    page = approver.get(address).text
    assert "Approved outside Threadboard The denial by the rule “No shell” did not count" in words(page)
    assert link(page, "Make a rule from this") == f"/rules/new/?session=sesn_1&call={asked['id']}"


@pytest.mark.parametrize("address", ["/", "/sessions/sesn_1/"])
def test_more_cards_with_chains_and_denials_take_no_more_queries(approver, address):
    def add_card():
        denied = ask()
        store("sesn_1", message("Go", "user.message"), message(), denied, confirm(denied, "deny"), ask())

    add_card()
    approver.get(address)
    few = query_count(approver, address)
    for _ in range(4):
        add_card()
    assert query_count(approver, address) == few
