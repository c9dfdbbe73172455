"""JSON that is too long to be read with other rows still reaches everything that needs it."""

import pytest

from dashboard.store.ingest.rebuilding import rebuild
from dashboard.store.models import AuditEntry, ToolRequest
from dashboard.store.models.sessions import MAX_SHORT_LENGTH
from tests.support.events import ask, call, confirm, custom_call, result, store

pytestmark = pytest.mark.django_db
S = "sesn_1"
LONG = "x " * MAX_SHORT_LENGTH


def test_a_long_call_is_whole_in_the_audit_and_the_api(api):
    store(S, asked := ask(input={"command": LONG}))
    store(S, confirm(asked), result(asked, LONG))
    assert AuditEntry.objects.get(action="request.answered").exact_details["input"] == asked["input"]
    assert [(row["input"], row["result"]) for row in api.rows("/requests")] == [(asked["input"], "allow")]


def test_a_rebuild_saves_a_request_with_a_long_answer_only_if_it_differs():
    store(S, asked := custom_call(input={"order": LONG}))
    store(S, answer := result(asked, LONG))
    change = ToolRequest.objects.get().change
    list(rebuild(S))
    assert ToolRequest.objects.get().change == change
    ToolRequest.objects.update(raw_answer=f'{{"wrong": "{LONG}"}}')
    list(rebuild(S))
    assert ToolRequest.objects.get().answer == answer


def test_a_card_names_a_long_write_and_shows_a_short_edit(approver):
    written = call("write", {"file_path": "/w/clean.sh", "content": LONG})
    edited = call("edit", {"file_path": "/w/clean.sh", "old_string": "x", "new_string": "surprise"})
    store(S, written, result(written), edited, result(edited), ask(input={"command": "bash clean.sh"}))
    page = approver.get("/").text
    assert page.count("too large to show here") == 1
    assert "surprise" in page
