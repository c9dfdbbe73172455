import re
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.store.archive.markdown import as_markdown
from dashboard.store.models import Backlog, Session, ToolRequest
from dashboard.store.sessions.errors import errors_of
from dashboard.store.summary import delegations, files
from dashboard.store.summary.approvals import covered
from dashboard.store.summary.session import summary_of
from tests.support.credentials import github_token
from tests.support.events import (
    START,
    ask,
    call,
    confirm,
    custom_call,
    event,
    idle,
    message,
    result,
    running,
    store,
    thread_created,
)
from tests.web.reading import words

SESSION = "/sessions/sesn_1/"
pytestmark = pytest.mark.django_db


def at(seconds):
    return {"processed_at": (START + timedelta(seconds=seconds)).isoformat()}


def sent(text, thread, seconds):
    return message(text, "agent.thread_message_sent", to_session_thread_id=thread, **at(seconds))


def received(text, thread, seconds):
    return message(text, "agent.thread_message_received", from_session_thread_id=thread, **at(seconds))


def edit(old, new, path="a.py", **fields):
    return call("edit", {"file_path": path, "old_string": old, "new_string": new}, **fields)


def shown(client, address=SESSION):
    found = re.search(r'<section class="run-summary".*?</section>', client.get(address).text, re.DOTALL)
    return found and found[0]


def test_a_finished_session_opens_with_its_summary_and_each_line_links_to_its_event(viewer):
    task, answer, end = message("Fix **it**", "user.message", **at(0)), message("All *done*", **at(50)), idle(**at(51))
    asked, returned = sent("Check it", "sthr_a", 2), received("Looks right", "sthr_a", 32)
    failing, refused = call(input={"command": "make"}, **at(3)), ask(input={"command": "rm -rf x"}, **at(5))
    failure, denial = result(failing, "\x1b[31mNo rule", True, **at(4)), confirm(refused, "deny", **at(25))
    store("sesn_1", task, thread_created("sthr_a"), asked, failing, failure, refused, denial, returned, answer, end)
    summary = shown(viewer)
    for line in (
        "Task Fix it",
        "Ended Finished",
        "Final answer All done",
        "First error lead bash make No rule",
        "Denied bash rm -rf x Denied outside Threadboard",
        "Waited for people 20s over 1 request",
        "reviewer Check it 30s",
        "No log is stored for 1 subagent",
    ):
        assert line in words(summary)
    linked = {each["id"] for each in (task, answer, end, asked, returned, failure, refused)}
    assert set(re.findall(r'\?event=(\w+)"', summary)) == linked
    assert "Files changed" not in summary
    assert not shown(viewer, f"{SESSION}?event={task['id']}")


def test_a_live_session_shows_its_summary_on_request_and_redraws_it_only_after_a_change(viewer):
    store("sesn_1", running(), message("Working"))
    assert not shown(viewer)
    summary = shown(viewer, f"{SESSION}?summary")
    assert "Summary so far" in words(summary)
    [again] = re.findall(r'hx-get="([^"]*version=[^&]*)', summary)
    assert viewer.get(again).status_code == 204
    store("sesn_1", idle())
    assert "Final answer Working" in words(viewer.get(again).text)


def test_an_archived_session_still_says_how_it_ended():
    error = event("session.error", error={"message": "Overloaded"})
    session = store("sesn_1", message("Trying"), error, idle(reason="retries_exhausted"))
    session.state = "archived"
    summary = summary_of(session)
    assert (summary.outcome_words, summary.last_error.text) == ("Failed, then archived", "Overloaded")
    assert summary.answer_name == "Last message"


def test_only_calls_that_ran_change_files_and_diffs_load_on_demand(viewer):
    ran = [call("write", {"file_path": "a.py", "content": "a\nb\n"}), edit("a\nb", "a\n<c>\nd")]
    failed, denied, unanswered = edit("x", "y"), edit("x", "y", "b.py", permission="ask"), edit("x", "y", "c.py")
    refusals = result(failed, is_error=True), confirm(denied, "deny"), result(denied, is_error=True)
    session = store("sesn_1", *ran, *map(result, ran), failed, denied, unanswered, *refusals, idle())
    assert [(file.path, file.added, file.removed) for file in summary_of(session).files] == [("a.py", 4, 1)]
    [address] = re.findall(r'hx-get="([^"]*/diffs/[^"]*)"', shown(viewer))
    diffs = viewer.get(address).text
    assert (diffs.count("<ins"), diffs.count("<del"), "<c>" in diffs) == (4, 1, False)
    assert viewer.get(f"{SESSION}summary/diffs/999999/").status_code == 404
    assert "```diff\n a\n-b\n+<c>\n+d\n```" in "".join(as_markdown(session))


def test_a_denial_is_not_the_first_error(viewer):
    by_policy, by_person, failing = call(permission="deny"), ask(), call()
    events = by_policy, result(by_policy, is_error=True), by_person, confirm(by_person, "deny")
    store("sesn_1", *events, result(by_person, is_error=True), event("span.model_request_end", is_error=True))
    assert viewer.get(f"{SESSION}first-error/").url == SESSION
    session = store("sesn_1", failing, failure := result(failing, is_error=True), event("session.error"))
    assert errors_of(session.pk).count() == session.error_count == 2
    assert viewer.get(f"{SESSION}first-error/").url == f"{SESSION}?event={failure['id']}"
    assert [each.verdict for each in summary_of(session).denials] == ["Denied by policy", "Denied outside Threadboard"]


def test_waits_that_overlap_count_once_and_a_rules_decision_is_no_wait():
    first, second, by_rule = ask(**at(0)), ask(**at(10)), ask(**at(100))
    answers = confirm(first, **at(20)), confirm(second, "deny", **at(30)), confirm(by_rule, **at(101))
    session = store("sesn_1", first, second, by_rule, *answers)
    ToolRequest.objects.filter(call_id=by_rule["id"]).update(answered_here=True, decider_type="rule")
    ToolRequest.objects.filter(call_id=second["id"]).update(answered_here=True, decider_type="deadline")
    summary = summary_of(session)
    assert (summary.waits.seconds, summary.waits.count) == (30, 2)
    assert [each.verdict for each in summary.denials] == ["Expired"]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 10))))
def test_covered_time_is_the_number_of_seconds_within_any_period(periods):
    seconds = {second for start, length in periods for second in range(start, start + length)}
    moments = [(START + timedelta(seconds=start), START + timedelta(seconds=start + size)) for start, size in periods]
    assert covered(moments).total_seconds() == len(seconds)


def test_a_threads_delegations_share_its_cost_by_their_time():
    messages = sent("One", "sthr_a", 0), received("1", "sthr_a", 10), sent("Two", "sthr_a", 20)
    store("sesn_1", *messages, received("Soon", "sthr_a", 30), received("2", "sthr_a", 50), idle(**at(60)))
    Session.objects.update(cost_cents=50)
    Session.objects.get().threads.update(cost_cents=40)
    found = summary_of(Session.objects.get()).delegations
    assert [(each.asked.text, each.returned.text, each.seconds, str(each.cost)) for each in found] == [
        ("One", "1", 10, "~$0.10"),
        ("Two", "2", 30, "~$0.30"),
    ]


def test_it_says_what_is_missing_or_left_out(monkeypatch):
    monkeypatch.setattr(delegations, "MAX_DELEGATIONS", 1)
    monkeypatch.setattr(files, "MAX_CHANGES", 1)
    edits = [edit("a", "b"), edit("b", "c")]
    store("sesn_1", message("Own"), log="sthr_a")
    session = store("sesn_1", sent("One", "sthr_a", 0), sent("Two", "sthr_a", 1), *edits, *map(result, edits), idle())
    session.backlog = Backlog.THREADS
    gaps = " ".join(summary_of(session).gaps)
    for part in ("not been read to its end", "has no task", "first 1 delegations", "changes to files"):
        assert part in gaps
    assert "No log is stored" not in gaps


def test_the_markdown_export_begins_with_the_summary():
    session = store("sesn_1", message("Fix it", "user.message"), message("Fixed"), idle())
    headings = re.findall(r"^#+ (.*?)(?: ·.*)?$", "".join(as_markdown(session)), re.MULTILINE)
    assert headings[1:6] == ["Summary", "Task", "Ended: Finished", "Final answer", "Transcript"]


def test_failures_that_differ_only_in_their_times_share_a_key(viewer):
    outputs = ["1 failed in 0.3s", "1 failed in 0.9s", "2 failed in 0.3s", "3 passed"]
    for output in outputs:
        store("sesn_1", made := call(), result(made, output))
    first, second, third = re.findall(r'data-repeat="(\w+)"', viewer.get(SESSION).text)
    assert first == second != third


def test_a_password_in_a_markdown_answer_is_masked(viewer):
    store("sesn_1", message("**Password:** Xk9mP2vLq8Rt4\n\n**DB_PASSWORD**: `Zq7!mP2vL`"), idle())
    for address in (SESSION, "/sessions/"):
        assert not re.search("Xk9m|Zq7", viewer.get(address).text)
    assert "Password: ⟦password⟧" in words(shown(viewer))


def test_a_long_write_is_named_by_its_path(viewer):
    store("sesn_1", call("write", {"content": "x " * 40_000, "file_path": "/w/a.py"}, permission="deny"), idle())
    assert "Denied write /w/a.py Denied by policy" in words(shown(viewer))


@pytest.mark.parametrize("letter", ["a", "汉", "😀"])
@pytest.mark.parametrize("length", [8000, 8001, 60_000])
def test_an_answer_is_cut_at_the_same_length_in_every_script(viewer, letter, length):
    store("sesn_1", message(letter * length), idle())
    assert f">{letter * 8000}{'…' * (length > 8000)}<" in shown(viewer)


def test_no_cut_shows_a_part_of_a_credential():
    for start in range(7600, 8010, 10):
        session = store("sesn_1", message(f"{'-' * start}/{github_token()}/{'-' * 400}"))
        assert "ghp_" not in summary_of(session).answer.text


def test_a_custom_tool_waits_for_people_once_it_is_in_the_inbox(viewer):
    store("sesn_1", running(), asked := custom_call(), idle(asked))
    ToolRequest.objects.update(in_inbox=False)
    assert "Waited for people" not in shown(viewer, f"{SESSION}?summary")
    ToolRequest.objects.update(in_inbox=True)
    assert re.search("Waited for people .* over 1 request", words(shown(viewer, f"{SESSION}?summary")))


def test_whole_can_be_turned_off(viewer):
    edits = [edit("a", "b", f"{number}.py") for number in range(26)]
    store("sesn_1", *edits, *map(result, edits), idle())
    assert "Show 1 more" in viewer.get(f"{SESSION}summary/?whole=0").text
    assert "Show 1 more" not in viewer.get(f"{SESSION}summary/?whole=1").text
