import sqlite3
from contextlib import closing, suppress

import pytest
from django.core.management import call_command
from django.db import IntegrityError, connection
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.store.audit import Actor
from dashboard.store.ingest import snapshots
from dashboard.store.models import Event, Thread, ToolRequest
from tests.support.events import ask, call, confirm, discover, event, idle, store, thread_created

pytestmark = pytest.mark.django_db(transaction=True)
S = "sesn_1"


def derived_columns():
    def values(model, key, column):
        return {name: value for name, value in model.objects.values_list(key, column) if value}

    return [
        values(Event, "event_id", "is_denied_by_policy"),
        values(Event, "event_id", "stop_reason"),
        values(Event, "event_id", "peer_thread_id"),
        values(Thread, "thread_id", "workflow_run_id"),
        values(ToolRequest, "call_id", "answer_denies"),
        values(ToolRequest, "call_id", "decision_denies"),
    ]


@pytest.mark.slow
def test_an_upgrade_fills_the_columns_as_storing_does_and_is_not_fooled_by_a_tools_input():
    lookalike = {"evaluated_permission": "deny", "stop_reason": {"type": "refusal"}, "to_thread_id": "x", "nul": "\0"}
    discover()
    store(
        S,
        stopped := idle(reason="refusal"),
        forbidden := call(permission="deny"),
        call(input=lookalike),
        thread_created("announced") | {"workflow_run_id": "run_1"},
        thread_created("plain"),
        sent := event("agent.thread_message_sent", to_session_thread_id="plain"),
        received := event("agent.thread_message_received", from_thread_id="announced"),
        denied := ask(),
        confirm(denied, "deny"),
        allowed := ask(),
        confirm(allowed),
        withdrawn := ask(),
    )
    snapshots.record_threads(S, [{"id": "listed", "workflow_run_id": "run_2"}, {"id": "announced"}], timezone.now())
    approver = Actor("user", "dev1", role="approver")
    decisions.decide(approver, S, withdrawn["id"], "deny")
    decisions.withdraw(approver, S, withdrawn["id"])
    expected = [
        {forbidden["id"]: True},
        {stopped["id"]: "refusal"},
        {sent["id"]: "plain", received["id"]: "announced"},
        {"announced": "run_1", "listed": "run_2"},
        {denied["id"]: True},
        {withdrawn["id"]: True},
    ]
    assert derived_columns() == expected
    [fingerprint] = set(ToolRequest.objects.values_list("fingerprint", flat=True))

    try:
        call_command("migrate", "store", "0011", verbosity=0)
    finally:
        call_command("migrate", verbosity=0)
    assert derived_columns() == expected
    assert ToolRequest.objects.filter(fingerprint=fingerprint).exclude(fingerprint="").count() == 3


BY_ID, BY_SESSION = ("event_id", "session_id", "log"), ("session_id", "event_id", "log")


def unique_indexes_of_events():
    with connection.cursor() as cursor:
        if connection.vendor != "sqlite":
            found = connection.introspection.get_constraints(cursor, "store_event").values()
            return sorted(tuple(each["columns"]) for each in found if each["unique"] and not each["primary_key"])
        assert cursor.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        names = cursor.execute("SELECT name FROM pragma_index_list('store_event') WHERE [unique]").fetchall()
        columns = "SELECT name FROM pragma_index_info(%s) ORDER BY seqno"
        return sorted(tuple(column for (column,) in cursor.execute(columns, name).fetchall()) for name in names)


def sqlite_can_edit_its_schema():
    with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.OperationalError):
        database.executescript("PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = sql")
        return sqlite3.sqlite_version_info >= (3, 35)
    return False


@pytest.mark.slow
@pytest.mark.parametrize("is_defensive", [False, True])
def test_an_upgrade_reorders_the_index_on_ids_without_copying_the_events(is_defensive):
    statements = []

    def note(execute, sql, *others):
        statements.append(sql)
        return execute("SELECT 1" if is_defensive and "writable_schema" in sql else sql, *others)

    store(S, call(), call(), call())
    rows = list(Event.objects.order_by("pk").values())
    try:
        call_command("migrate", "store", "0039", verbosity=0)
        call_command("sqlmigrate", "store", "0040")
        assert unique_indexes_of_events() == [BY_ID]
        Event.objects.filter(pk=rows[-1]["id"]).delete()
        with connection.execute_wrapper(note):
            call_command("migrate", "store", "0040", verbosity=0)
        assert not [sql for sql in statements if sql.startswith("CREATE TABLE")]
        old_one_stays = connection.vendor == "sqlite" and (is_defensive or not sqlite_can_edit_its_schema())
        assert unique_indexes_of_events() == ([BY_ID, BY_SESSION] if old_one_stays else [BY_SESSION])
        assert list(Event.objects.order_by("pk").values()) == rows[:-1]
        assert Event.objects.create(**rows[-1] | {"id": None}).pk > rows[-1]["id"]
        with pytest.raises(IntegrityError):
            Event.objects.create(**rows[0] | {"id": None})
    finally:
        call_command("migrate", "store", "0039", verbosity=0)
        call_command("migrate", verbosity=0)
