import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError
from django.utils import timezone

from dashboard.actions import decisions, imports
from dashboard.actions.errors import Conflict
from dashboard.store.approvals import requests
from dashboard.store.archive import retention
from dashboard.store.ingest import snapshots
from dashboard.store.models import AuditEntry, Event, PrunedSession, Session, ToolRequest
from dashboard.store.sync import leases, plans
from dashboard.store.sync.status import mark_watched, sync_status
from dashboard.trace.workspace import KeyWorkspace
from tests.store.archive.files import ONCALL, Refused, exported, import_all, load
from tests.support.events import ask, confirm, idle, message, result, running, session_object, store

pytestmark = pytest.mark.django_db

OPENING = [message("Почини  сборку\nnow", "user.message"), running("sthr_0", agent_name="lead"), running(), ask()]
EVENTS = [*OPENING, confirm(OPENING[-1]), result(OPENING[-1]), idle()]
LINES = [json.dumps(event, ensure_ascii=False) for event in EVENTS]
FORMS = {
    "array": json.dumps(EVENTS),
    "newest first": json.dumps({"data": EVENTS[::-1], "next_page": None}),
    "two pages": json.dumps({"data": EVENTS[:2]}) + json.dumps({"data": EVENTS[2:]}),
    "lines with CRLF and blanks": "\r\n\r\n".join(LINES),
    "pretty lines": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "wrapper": {"exported_at": "today", "id": "ticket-7", "events": EVENTS},
    "nested wrapper": {"type": "response", "body": {"log": {"data": EVENTS, "next_page": None}}},
    "wrapper with any name": {"tags": ["a"], "history": EVENTS},
    "wrapped lines": "\n".join(json.dumps({"level": "info", "event": event}) for event in EVENTS),
    "stream": ": connected\r\n\r\n"
    + "".join(f"event: message\r\ndata: {line}\r\n\r\n:keepalive\r\n\r\n" for line in LINES)
    + 'event: ping\ndata: {"type": "ping"}\n\nevent: error\ndata: {"type": "error"}\n\n',
    "stream with CR": "".join(f"event: message\rdata: {line}\r\r" for line in LINES),
    "BOM": "\n".join(LINES).encode("utf-8-sig"),
    "UTF-16": "\r\n".join(LINES).encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_session_and_a_second_import_changes_nothing(form):
    session = load(FORMS[form])
    assert (session.title, session.agent_name, session.state) == ("Почини сборку now", "lead", "finished")
    assert [row.data for row in session.events.order_by("position", "id")] == EVENTS
    before = list(Session.objects.values())
    load(EVENTS)
    assert list(Session.objects.values()) == before
    assert [(entry.action, entry.actor_name) for entry in AuditEntry.objects.all()] == [("session.imported", "oncall")]


def test_a_call_that_was_waiting_is_nobodys_work_until_a_longer_download_answers_it():
    session = load(OPENING)
    mark_watched(session.pk)
    requests.admit_due()
    leases.renew("follower", KeyWorkspace())
    leases.claim("follower", 10, followers=1)
    session.refresh_from_db()
    assert (session.imported, session.state, session.waiting, session.follower) == (True, "idle", 0, "")
    assert (sync_status().unchecked, sync_status().history_left, plans.unended_sessions()) == (0, 0, set())
    assert not ToolRequest.objects.open().exists()
    assert session.requests.get().closure == "saved"
    with pytest.raises(Conflict, match="imported"):
        decisions.decide(ONCALL, session.pk, OPENING[-1]["id"], "allow")
    longer = load(EVENTS)
    assert (longer.pk, longer.event_count, longer.requests.get().result) == (session.pk, len(EVENTS), "allow")


def test_a_file_cannot_alter_a_session_that_we_follow():
    store("sesn_1", *OPENING)
    before = exported()
    assert load(EVENTS).pk == load(json.loads(before) | {"events": EVENTS}).pk == "sesn_1"
    assert (exported(), Session.objects.count(), ToolRequest.objects.inbox().count()) == (before, 1, 1)


def test_a_file_leaves_nothing_in_a_session_that_turns_up_later():
    load({"format": 1, "session": session_object(), "events": EVENTS})
    snapshots.record_sessions([session_object()], timezone.now())
    assert (Session.objects.get().imported, Event.objects.count()) == (False, 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "The file is empty"),
        (f"```json\n{LINES[0]}\n```", "Line 1, column 1.*Markdown fence"),
        (f"// saved on Monday\n{LINES[0]}", "remove the comment"),
        (f"[{LINES[0]},\n]", "Line 2.*remove the comma"),
        ("[]", "no events"),
        (f"{LINES[0]}\n{{oops}}", "Line 2, column 2: not valid JSON"),
        (f"[{LINES[0]},", "ends too early"),
        (f"[{LINES[0]}, 7]", "Event 2 must be an object, not a number"),
        (f'{LINES[0]}\n\n{{"id": "x"}}', 'Line 3 has no "type"'),
        ('{"type": "agent.message", "processed_at": "3/2/26"}', '"processed_at" is "3/2/26"'),
        ({"data": [session_object()]}, '"session" object, not an event'),
        (b'\n{"type": "caf\xe9"}', "Line 2: This is not UTF-8"),
        ('"Ċ"\n'.encode("utf-16") + b"x", "Line 2: This is not UTF-16"),
        ({"format": 2}, "Upgrade Threadboard"),
        ({"format": 1, "session": {}}, '"session" has no "id"'),
        ({"format": 1, "session": {"id": "s"}, "events": [], "threads": [{"id": "t", "events": [1]}]}, "of thread 1"),
        pytest.param('{"type": "x", "a": ' + "[" * 100_000, "ends too early", id="deep and cut short"),
        pytest.param(
            '\n{"type": "x", "a": ' + "[" * 5000 + "]" * 5000 + ",}", "Line 2.*not valid", id="deep and wrong"
        ),
        pytest.param("9" * 5000, "must be an object, not a number", id="long number"),
    ],
)
def test_a_broken_file_is_refused_whole_with_the_place_and_the_cause(content, cause):
    with pytest.raises(Refused, match=cause):
        load(content)
    assert not Session.objects.exists()


@pytest.mark.parametrize(
    "value",
    [*("[" * depth + '"]"' + "]" * depth for depth in (201, 498, 499, 950, 5000)), "9" * 5000],
    ids=len,
)
def test_any_stored_input_survives_an_export_and_an_import(value):
    store("sesn_1", ask(input={"tree": "HERE"}), message("After it"))
    for row in Event.objects.all():
        Event.objects.filter(pk=row.pk).update(raw=row.raw.replace('"HERE"', value))
    stored = [row.data for row in Event.objects.order_by("position")]
    session = load(exported().replace("sesn_1", "sesn_2"))
    assert [row.data for row in session.events.order_by("position")] == stored
    assert session.requests.count() == 1


@pytest.mark.parametrize("name", ["data", "format", "session", "events", "threads", "requests", "observed"])
@pytest.mark.parametrize("value", [[1, "]"], [message("Not an event of this log")], {"id": "x"}])
def test_an_event_is_an_event_whichever_field_comes_first(name, value):
    events = [{name: value} | message("One"), {name: value} | message("Two")]
    session = load("\n".join(map(json.dumps, events)))
    assert [row.data for row in session.events.order_by("position")] == events


def test_an_export_is_an_export_whichever_field_comes_first():
    session = load({"id": "ticket-7", "data": [], "events": EVENTS, "session": session_object(), "format": 1})
    assert (session.pk, session.events.count()) == ("sesn_1", len(EVENTS))


EXPORT = '{"format": 1, "session": {"id": "s"}, '


@pytest.mark.parametrize(
    ("opening", "junk", "cause"),
    [
        ("[", "0,", "Event 1 must be an object, not a number"),
        ("[[", "0,", "Event 1 must be an object, not an array"),
        ("[", "{},", 'Event 1 has no "type"'),
        ("", "0\n", "Line 1 must be an object"),
        ('{"next_page": null, "data": [', "0,", "Event 1 must be an object"),
        (f"[{LINES[0]},", "0,", "Event 2 must be an object"),
        (f"{LINES[0]}\n[", "{},", 'Line 2, event 1 has no "type"'),
        (EXPORT + '"events": [', "0,", "Event 1 must be an object"),
        (EXPORT + '"threads": [', "{},", 'Thread 1 has no "id"'),
        (EXPORT + '"threads": [{"events": [', "0,", "Event 1 of thread 1 must be an object"),
        (EXPORT + '"requests": [', "0,", "Request 1 must be an object"),
        (EXPORT + '"events": [', "{},", "limit of 8,192 events"),
        ("[", '{"type":"a"},', "limit of 8,192 events"),
        ('{"type": "a", "content": [', "{},", "limit of 65,536 JSON values"),
        ('{"other": [', "[],", "limit of 65,536 JSON values"),
    ],
)
def test_junk_is_refused_before_the_end_of_the_file_is_read(opening, junk, cause):
    """None of these ends as JSON should, which is what a parser that read it all would complain of."""
    file = opening + junk * (900_000 // len(junk)) + "?"
    with pytest.raises(Refused, match=cause):
        load(file, limit=2**20)


def test_the_text_of_an_event_does_not_count_as_values():
    event = message('0,"[{\\' * 100_000)
    load([event], limit=2**20)
    assert Event.objects.get().data == event


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_our_key_does_not_survive_an_import(settings, encoding):
    key = settings.ANTHROPIC_API_KEY = "sk-ant-0123456789-abcdefghij"
    plain = json.dumps([message(f"Use {key}", "user.message"), ask(input={"command": f"echo {key}"})])
    content = plain.replace(key, "\\u0073" + key[1:], 1).encode(encoding)
    load(content, name=f"{key}.json")
    stored = str([list(model.objects.values()) for model in (Session, Event, ToolRequest, AuditEntry)])
    assert (key[1:] in stored, Session.objects.get().title) == (False, "Use [key]")


def fail_at_the_end(monkeypatch):
    def full(*_arguments, **_details):
        raise OperationalError("disk is full")

    monkeypatch.setattr(imports, "EVENTS_PER_BATCH", 2)
    monkeypatch.setattr(imports.audit, "record", full)


def test_a_failed_import_leaves_nothing(monkeypatch):
    fail_at_the_end(monkeypatch)
    with pytest.raises(Refused, match="disk is full"):
        load(EVENTS)
    assert not any(model.objects.exists() for model in (Session, Event, ToolRequest, PrunedSession))


def test_a_failed_extension_leaves_the_earlier_import(monkeypatch):
    session = load(OPENING)
    before = exported(session.pk)
    fail_at_the_end(monkeypatch)
    with pytest.raises(Refused):
        load(EVENTS)
    assert exported(session.pk) == before


def test_what_a_killed_import_left_is_not_shown_and_is_cleared_away(monkeypatch, viewer):
    fail_at_the_end(monkeypatch)
    monkeypatch.setattr(retention, "discard", lambda _session_id: None)
    with pytest.raises(Refused):
        load(EVENTS)
    assert viewer.get(f"/sessions/{Session.objects.get().pk}/").status_code == 404
    assert (retention.prune_some(), Session.objects.count()) == (False, 1)
    Session.objects.update(retry_at=timezone.now())
    retention.prune_some()
    assert not any(model.objects.exists() for model in (Session, Event, PrunedSession))


def test_an_upload_says_what_happened_to_each_file(approver, viewer, monkeypatch):
    def files():
        contents = {"good.json": FORMS["array"].encode(), "bad.json": b"{", "big.json": b" " * (2**20 + 1)}
        return {"uploads": [SimpleUploadedFile(name, content) for name, content in contents.items()]}

    monkeypatch.setattr(imports, "MAX_UPLOAD_BYTES", 2**20)
    assert (viewer.post("/import/", files()).status_code, Session.objects.count()) == (403, 0)
    assert "Choose at least one file" in approver.post("/import/").text
    result, repeat = (approver.post("/import/", files() | {"key": "k"}, follow=True) for _ in range(2))
    assert "Imported 7 events" in result.text
    page = approver.get(repeat.redirect_chain[-1][0]).text
    assert all(words in page for words in ("Imported 7 events", "bad.json", "Line 1, column 2", "limit of 1 MiB"))
    assert AuditEntry.objects.get(action="session.imported").details["file"] == "good.json"


@pytest.mark.parametrize("earlier_states", [[], ["sending"]])
def test_an_export_with_no_new_events_adds_its_deciders_once(earlier_states):
    def export(state):
        decided = {"decided_by": {"type": "user", "name": "ana"}, "decided_at": "2026-03-02T09:00:01Z"}
        request = {"call_id": OPENING[-1]["id"], "kind": "confirmation", "state": state, **decided}
        events = EVENTS if state == "answered" else OPENING
        return {"format": 1, "session": session_object(), "events": events, "requests": [request]}

    import_all(*map(export, earlier_states), {"session": session_object(), "events": EVENTS})
    assert load(export("answered")).requests.get().decided_by["name"] == "ana"
    again = import_all(export("answered"), export("sending"))
    assert {outcome.summary for outcome in again} == {"Nothing changed: it was already imported."}


def test_an_older_export_whose_decision_never_arrived_changes_nothing():
    request = {"call_id": OPENING[-1]["id"], "kind": "confirmation", "state": "answered"}
    sending = {"state": "sending", "decided_by": {"type": "user", "name": "ana"}, "decided_at": "2026-03-02T09:00:01Z"}
    load({"format": 1, "session": session_object(), "events": EVENTS, "requests": [request]})
    [outcome] = import_all(
        {"format": 1, "session": session_object(), "events": OPENING, "requests": [request | sending]}
    )
    assert outcome.summary == "Nothing changed: it was already imported."


def test_an_older_export_whose_decision_was_withdrawn_changes_nothing():
    request = {"call_id": OPENING[-1]["id"], "kind": "confirmation", "state": "pending"}
    sending = {"state": "sending", "decided_by": {"type": "user", "name": "ana"}, "decided_at": "2026-03-02T09:00:01Z"}
    newer, older = (
        {"format": 1, "session": session_object(), "events": OPENING, "requests": [each]}
        for each in (request, request | sending)
    )
    load(newer)
    [outcome] = import_all(older)
    assert outcome.summary == "Nothing changed: it was already imported."
