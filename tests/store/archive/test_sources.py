"""Logs that come in pages, in two formats, or from another tool."""

import json
import random

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from dashboard.actions import notes
from dashboard.actions.access import people
from dashboard.store.archive.markdown import as_markdown
from dashboard.store.models import Event, Session, SessionNote
from tests.store.archive.files import Refused, exported, import_all, load
from tests.support.clients import Api
from tests.support.events import ask, event, idle, message, own_copy, running, session_object, thread_created

pytestmark = pytest.mark.django_db


def log(task="Fix the build"):
    return [running(), message(task, "user.message"), *(message(f"Step {n}") for n in range(5)), idle()]


def pages_of(events, size=2):
    return [
        {"data": events[start : start + size], "next_page": "page_x" if start + size < len(events) else None}
        for start in range(0, len(events), size)
    ]


def events_of(session):
    return [row.data for row in session.events.order_by("position", "id")]


@pytest.mark.parametrize(("step", "missing"), [(1, "later"), (-1, "earlier")])
def test_a_first_page_says_that_it_is_one_until_the_rest_comes(approver, step, missing):
    pages, said = pages_of(log()[::step]), f"{missing.title()} pages of this log are missing"
    upload = SimpleUploadedFile("page.json", json.dumps(pages[0]).encode())
    assert said in approver.post("/import/", {"uploads": upload}, follow=True).text
    session = Session.objects.get()
    assert said in approver.get(f"/sessions/{session.pk}/").text
    assert said in "".join(as_markdown(session))
    assert Api("script", "viewer").get(f"/sessions/{session.pk}").json()["missing_pages"] == missing
    export = exported(session.pk)
    session.delete()
    assert load(export).missing_pages == missing
    import_all(*pages)
    assert load(pages[0]).missing_pages == ""
    assert (Session.objects.count(), Event.objects.count()) == (1, 8)


@pytest.mark.parametrize("seed", range(6))
def test_pages_in_separate_files_are_joined_by_session_in_any_order(seed):
    logs = {task: log(task) for task in ("One", "Two")}
    files = [page for events in logs.values() for page in pages_of(events[:: (-1) ** seed], 2 + seed // 2 * 2)]
    random.Random(seed).shuffle(files)
    assert not any("missing" in outcome.summary for outcome in import_all(*files))
    assert {session.title: events_of(session) for session in Session.objects.all()} == logs


def test_the_first_pages_of_two_sessions_stay_apart():
    import_all(pages_of(log())[0], pages_of(log())[0])
    assert [session.missing_pages for session in Session.objects.all()] == ["later", "later"]


@pytest.mark.parametrize("step", [1, -1])
def test_an_export_and_its_events_alone_are_one_session(step):
    events = log()
    export = {"format": 1, "session": session_object(title="Nightly"), "events": events[:-1]}
    assert [outcome.session_id for outcome in import_all(*[events, export][::step])] == ["sesn_1", "sesn_1"]
    session = Session.objects.get()
    assert (session.title, events_of(session)) == ("Nightly", events)


def test_notes_move_to_the_export_that_replaces_an_import():
    notes.add(people.COMMAND_LINE, load(events := log()).pk, "Look at step 3", "")
    load({"session": session_object(), "events": events})
    assert [note.text for note in SessionNote.of(Session.objects.get(pk="sesn_1").pk)] == ["Look at step 3"]


def test_a_stream_that_was_opened_late_belongs_to_its_session():
    events = log()
    load("".join(f"data: {json.dumps(event)}\n\n" for event in events[3:]))
    load(events)
    assert events_of(Session.objects.get()) == events


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"type": "user", "uuid": "u", "sessionId": "s", "message": {"role": "user"}}, "a Claude Code transcript"),
        ({"type": "system", "subtype": "init", "session_id": "s"}, "Agent SDK output"),
        ([{"title": "Chat", "mapping": {}}], "a ChatGPT export"),
        ({"timestamp": "t", "type": "session_meta", "payload": {}}, "a Codex log"),
        ({"resourceSpans": []}, "an OpenTelemetry trace"),
        ({"messages": [{"role": "user", "content": "Hi"}]}, "chat transcript"),
        ('event: message_start\ndata: {"type": "message_start"}\n\n', "a Messages API stream"),
        ([{"type": "click"}], 'types like "click"'),
    ],
)
def test_another_tools_log_is_refused_by_name(content, cause):
    with pytest.raises(Refused, match=f"not a Managed Agents log.*{cause}"):
        load(content)


def test_two_logs_in_one_wrapper_are_refused():
    with pytest.raises(Refused, match="several logs"):
        load({"monday": log(), "tuesday": log()})


def test_too_many_files_names_the_limit(approver):
    reply = approver.post("/import/", {"uploads": [SimpleUploadedFile("a.json", b"[]") for _ in range(101)]})
    assert (reply.status_code, "up to 100 files" in reply.text) == (413, True)


@pytest.mark.parametrize("around", [{}, {"format": 1, "session": {"id": "s"}}])
def test_our_key_split_across_text_blocks_is_redacted(settings, around):
    key = settings.ANTHROPIC_API_KEY = "sk-ant-0123456789-abcdefghij"
    blocks = [{"type": "text", "text": text} for text in (key[:14], key[14:])]
    session = load(around | {"events": [message("", "user.message") | {"content": blocks}]})
    assert [block["text"] for block in events_of(session)[0]["content"]] == ["sk-ant-[key]", ""]
    assert key[14:] not in str(list(Session.objects.values()))


@pytest.mark.parametrize(
    "mention",
    [lambda: thread_created("sthr_a"), lambda: event("agent.thread_message_sent", to_session_thread_id="sthr_a")],
)
def test_a_page_that_begins_with_a_subagents_status_joins_its_log(mention):
    first = [running(), running("sthr_0", agent_name="lead"), mention(), idle()]
    second = [running(), running("sthr_a", agent_name="reviewer"), idle()]
    import_all(*pages_of(first + second, len(first)))
    assert [(session.agent_name, session.event_count) for session in Session.objects.all()] == [("lead", 7)]


def test_a_log_that_starts_with_an_outcome_is_named_by_it():
    assert load([event("user.define_outcome", description="Write the report"), *log()]).title == "Write the report"


def two_logs():
    opening = [message("Review it", "user.message"), running("sthr_0", agent_name="lead")]
    asked = ask(thread="sthr_a", id="sevt_0")  # Its id sorts first, so it is the first match in the database.
    return [*opening, asked, idle(asked)], [own_copy(asked), message("Looks fine")]


def logs_of(session):
    return tuple([row.data for row in session.events.filter(log=log).order_by("position")] for log in ("", "sthr_a"))


@pytest.mark.parametrize("order", [(0, 1), (1, 0, 1)])
def test_the_log_of_a_subagent_whose_call_waited_goes_to_its_thread(order):
    logs = two_logs()
    for index in order:
        load(logs[index])
    assert logs_of(Session.objects.get()) == logs


def test_an_export_that_replaces_a_primary_log_leaves_its_events_with_the_coordinator():
    primary, own = two_logs()
    load(primary)
    threads = [{"id": "sthr_a", "events": own}]
    load({"format": 1, "session": session_object(), "events": primary[:3], "threads": threads})
    assert logs_of(Session.objects.get()) == (primary, own)


@pytest.mark.parametrize("parts", [[(5, 9), (0, 9)], [(0, 6), (5, 9)], [(0, 3), (6, 9), (2, 7)], [(5, 9), (0, 6)]])
def test_a_log_imported_in_parts_is_described_as_the_whole_is(parts):
    def described():
        return Session.objects.values("title", "agent_name", "created_at", "active_at").get()

    events = [running("sthr_0", agent_name="lead"), *log()]
    load(events)
    whole = described()
    Session.objects.all().delete()
    for start, end in parts:
        load({"data": events[start:end][::-1], "next_page": "page_x" if start else None})
    assert described() == whole


def test_a_title_that_the_log_sets_outlasts_its_earlier_pages():
    events = [*log(), event("session.updated", title="Nightly")]
    load(events[4:])
    assert load(events).title == "Nightly"


def test_a_subagents_log_does_not_rename_its_session():
    session = [load(events) for events in two_logs()][-1]
    assert (session.title, session.agent_name) == ("Review it", "lead")


def test_a_subagents_log_does_not_make_up_for_the_sessions_missing_pages():
    primary, own = two_logs()
    missing = load({"data": primary, "next_page": "page_2"}).missing_pages
    assert missing
    assert load(own).missing_pages == missing


def test_a_page_of_a_subagents_log_leaves_no_mark_that_its_whole_log_cannot_clear():
    primary, own = two_logs()
    load(primary)
    [outcome] = import_all({"data": own[:-1], "next_page": "page_2"})
    assert outcome.summary.endswith("This is only part of a subagent's log.")
    assert not load(own).missing_pages
