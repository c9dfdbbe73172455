import io

import pytest
from django.core.management import call_command
from django.db import InternalError, connection
from django.db.migrations.executor import MigrationExecutor
from psycopg import errors

from dashboard.actions import imports
from dashboard.attention.detector import Detector
from dashboard.derived import service
from dashboard.derived.service import Deriver
from dashboard.store import audit
from dashboard.store.archive.undo import ImportUndo
from dashboard.store.calls import progress
from dashboard.store.ingest import snapshots
from dashboard.store.models import AttentionItem, AuditEntry, Session, Thread, ToolCall, ToolRequest
from tests.derived.history import S, settle, store_history
from tests.support.deriving import catch_up
from tests.support.events import call, event, fatal_error, result, store

pytestmark = pytest.mark.django_db


def derived():
    """All but the numbers that count changes."""
    tables = (Session, Thread, ToolRequest, ToolCall, AuditEntry)
    return [
        {name: value for name, value in row.items() if name not in ("change", "derived_change")}
        for model in tables
        for row in model.objects.order_by("pk").values()
    ]


def spoil():
    Session.objects.update(state="failed", status="running", waiting=9, event_count=1, error_count=9, open_runs=3)
    Thread.objects.update(state="failed", status="terminated", waiting=4)
    ToolRequest.objects.update(tool_name="spoiled", ran="error")
    ToolRequest.objects.filter(state="answered").update(state="pending", raw_answer="{}", answer_denies=False)
    ToolCall.objects.filter(outcome="ok").delete()
    ToolCall.objects.update(outcome="ok", writes=False, agent_name="spoiled")


def rebuild():
    call_command("rebuild", stdout=(output := io.StringIO()))
    return output.getvalue()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("is_deleted", [False, True])
def test_spoiled_data_comes_back_equal_with_its_decisions_and_audit(api, is_deleted):
    store_history()
    if is_deleted:
        snapshots.record_deletion(S)
        settle()
    before = derived()
    spoil()
    Session.objects.update(cost_cents=99, first_message="spoiled", stop_reason="spoiled")
    ToolRequest.objects.filter(audited="").update(state="closed", closure="moved_on")
    assert "Rebuilt 1 session." in rebuild()
    assert derived() == before
    assert len(api.rows("/calls", q="prod.yaml")) == 2


@pytest.mark.django_db(transaction=True)
def test_an_imported_session_keeps_who_decided(capfd):
    store_history()
    call_command("export_session", S)
    Session.objects.all().delete()
    saved = io.BytesIO(capfd.readouterr().out.encode())
    imports.import_files(audit.Actor("user", "admin", role="admin"), [("saved.json", lambda: saved)])
    catch_up()
    before = derived()
    assert ToolCall.objects.filter(decider_name="admin1").count() == 2
    spoil()
    rebuild()
    assert derived() == before


def test_a_lost_request_comes_back_without_a_second_audit_entry():
    ids = store_history()
    columns = ToolRequest.objects.order_by("call_id").values_list("call_id", "state", "audited")
    before, entries = list(columns), AuditEntry.objects.count()
    ToolRequest.objects.filter(call_id__in=[ids["outside"], ids["waiting"]]).delete()
    progress.ask_for_rebuild()
    catch_up()
    assert (list(columns.all()), AuditEntry.objects.count()) == (before, entries)
    assert [request.call_id for request in ToolRequest.objects.inbox()] == [ids["waiting"]]


def test_the_server_finishes_a_rebuild_that_was_stopped_at_any_step():
    store_history()
    store("sesn_2", *(call() for _ in range(210)))
    catch_up()
    before = derived()
    for steps in range(4):
        spoil()
        progress.ask_for_rebuild()
        stopped = Deriver()
        for _ in range(steps):
            assert stopped.step()
        catch_up()
        assert derived() == before


def test_old_history_raises_nothing():
    store(S, fatal_error(), event("session.status_terminated"))
    progress.ask_for_rebuild()
    catch_up()
    list(Detector("").steps())
    assert Session.objects.get().state == "failed"
    assert not AttentionItem.objects.exists()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_released_database_gains_its_calls_after_the_upgrade(viewer):
    store_history()
    columns = ToolCall.objects.order_by("pk").values()
    before = list(columns)
    latest = MigrationExecutor(connection).loader.graph.leaf_nodes()
    try:
        MigrationExecutor(connection).migrate([("store", "0006_scaling_out")])
    finally:
        MigrationExecutor(connection).migrate(latest)
    assert not ToolCall.objects.exists()
    assert "1 stored session is still being read" in viewer.get("/calls/").text
    catch_up()
    assert list(columns.all()) == before
    assert "still being read" not in viewer.get("/calls/").text


def test_an_import_that_is_undone_leaves_no_call_or_outcome():
    store(S, first := call())
    catch_up()
    Session.objects.update(imported=True)
    undo = ImportUndo(Session.objects.get())
    store(S, result(first), call())
    catch_up()
    undo.restore()
    catch_up()
    assert list(ToolCall.objects.values_list("call_id", "outcome")) == [(first["id"], "open")]


def test_a_call_that_cannot_be_derived_holds_up_no_other_session(monkeypatch):
    monkeypatch.setattr(service, "may_write", lambda call: {"bash": True}[call["name"]])
    store("sesn_a", call(name="unheard of"))
    store("sesn_b", call(name="bash"))
    catch_up()
    assert list(ToolCall.objects.values_list("session_id", flat=True)) == ["sesn_b"]
    assert progress.behind().sessions == 0


@pytest.mark.parametrize("cause", [errors.DeadlockDetected, errors.IdleInTransactionSessionTimeout])
def test_deriving_is_tried_again_after_an_error_that_passes(monkeypatch, cause):
    def fail(_call):
        raise InternalError from cause()

    store(S, call())
    with monkeypatch.context() as patched:
        patched.setattr(service, "may_write", fail)
        with pytest.raises(InternalError):
            catch_up()
    catch_up()
    assert ToolCall.objects.count() == 1
