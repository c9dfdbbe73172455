import json

import pytest

from dashboard.actions import notes
from dashboard.actions.access import people
from dashboard.store.archive import export, markdown, retention
from dashboard.store.ingest import snapshots
from dashboard.store.models import AuditEntry, Session, SessionNote
from dashboard.web.transcript.live import TraceView
from tests.store.archive.files import Refused, import_all, load
from tests.support.events import call, discover, message, result, store
from tests.web.reading import HTMX, swaps, words

pytestmark = pytest.mark.django_db
S = "sesn_1"


def exported():
    return "".join(export.as_json(Session.objects.get()))


def test_notes_are_listed_oldest_first_and_audited(api):
    store(S, said := message())
    first = api.post(f"/sessions/{S}/notes", {"text": " One\r\ntwo "})
    api.post(f"/sessions/{S}/notes", {"text": "nul \0", "event_id": said["id"]})
    listed = api.rows(f"/sessions/{S}/notes", limit=1)
    assert (first.status_code, listed[0]) == (201, first.json())
    assert [(note["by"], note["event_id"]) for note in listed] == [("operator", None), ("operator", said["id"])]
    assert AuditEntry.objects.filter(action="note.added").earliest("number").details["text"] == "One\ntwo"


@pytest.mark.parametrize(
    ("session_id", "body", "status"),
    [
        (S, {"text": " "}, 422),
        (S, {"text": "x" * 2001}, 422),
        (S, {"text": "Hm", "event_id": "sevt_other"}, 422),
        ("sesn_other", {"text": "Hm"}, 404),
    ],
)
def test_a_bad_note_is_refused(api, session_id, body, status):
    discover(S)
    assert api.post(f"/sessions/{session_id}/notes", body).status_code == status
    assert not SessionNote.objects.exists()


def test_an_open_page_gets_a_note_on_a_result_in_its_calls_row(approver, viewer):
    before = store(S, called := call(), ran := result(called)).change
    values = {"text": "<b>Flaky</b>", "at_event": "on", "event": ran["id"]}
    assert approver.post(f"/sessions/{S}/notes/", values, headers=HTMX).status_code == 200
    assert viewer.post(f"/sessions/{S}/notes/", values).status_code == 403
    view = TraceView(S, "", can_decide=False)
    sent = swaps("".join(view.since(before, view.head()).swaps))
    showing = [swap.id.split("-")[0] for swap in sent if "<b>Flaky</b>" in words(swap.html)]
    assert showing == ["row", "latest", "note"]
    assert words(viewer.get(f"/sessions/{S}/").text).count("<b>Flaky</b>") == 3


def test_notes_survive_deletion_export_import_and_a_fetch_from_the_api():
    store(S, said := message())
    without = exported()
    notes.add(people.COMMAND_LINE, S, "Taking over", said["id"])
    snapshots.record_deletion(S)
    saved = exported()
    assert (json.loads(saved)["format"], "notes" in json.loads(without)) == (1, False)
    assert "Taking over" in "".join(markdown.as_markdown(Session.objects.get()))

    retention.remove_events(Session.objects.get().events.all())
    Session.objects.all().delete()
    SessionNote.objects.all().delete()
    load(without)
    load(saved)
    assert "Nothing changed" in import_all(saved)[0].summary
    assert exported() == saved
    assert not discover(S).imported
    assert [note.text for note in SessionNote.of(S)] == ["Taking over"]


def test_a_file_with_a_broken_note_names_it():
    store(S, message())
    with pytest.raises(Refused, match="Note 1 needs"):
        load(json.dumps(json.loads(exported()) | {"notes": [{"text": 5}]}))


def test_retention_removes_the_notes_with_their_session(settings):
    settings.THREADBOARD_RETENTION_DAYS = 1
    store(S, message())
    notes.add(people.COMMAND_LINE, S, "Old")
    Session.objects.update(woke_at=None, backlog=0, behind_since=None)
    while retention.prune_some():
        pass
    assert (Session.objects.count(), SessionNote.objects.count()) == (0, 0)
