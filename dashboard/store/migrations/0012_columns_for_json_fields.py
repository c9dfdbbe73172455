"""Adds columns for the fields that queries used to find by matching text in stored JSON, and fills them."""

from collections.abc import Callable
from typing import Any

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import QuerySet

from dashboard.trace.decoding import decode
from dashboard.trace.fields import Json, label, mapping


def add_column(model: str, name: str, default: str | bool, **options: Any) -> migrations.SeparateDatabaseAndState:
    """On SQLite, `AddField` would copy the whole table for each column. This rewrites no row on either database."""
    is_text = isinstance(default, str)
    field_class: Any = models.TextField if is_text else models.BooleanField
    field = field_class(default=default, db_default=default, **options)
    definition = "text NOT NULL DEFAULT ''" if is_text else "boolean NOT NULL DEFAULT FALSE"
    table = f"ALTER TABLE store_{model}"
    return migrations.SeparateDatabaseAndState(
        [migrations.RunSQL(f"{table} ADD COLUMN {name} {definition}", f"{table} DROP COLUMN {name}")],
        [migrations.AddField(model, name, field)],
    )


def fill_columns(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Parses only the rows that may have a value, and writes only those that do."""
    events, threads, requests = (apps.get_model("store", name).objects for name in ("Event", "Thread", "ToolRequest"))

    def fill(rows: QuerySet[Any], column: str, read: Callable[[Json], str | bool], source: str = "raw") -> None:
        found = rows.values_list("pk", source).iterator(chunk_size=100)
        values = [(value, pk) for pk, raw in found if (value := read(decode(raw)))]
        with editor.connection.cursor() as cursor:
            cursor.executemany(f"UPDATE {rows.model._meta.db_table} SET {column} = %s WHERE id = %s", values)

    denied_calls = events.filter(category="call", raw__contains='"evaluated_permission":"deny"')
    fill(denied_calls, "is_denied_by_policy", lambda data: data.get("evaluated_permission") == "deny")
    stops = events.filter(category="status", raw__contains='"stop_reason":{')
    fill(stops, "stop_reason", lambda data: label(mapping(data.get("stop_reason")).get("type")))
    fill(events.filter(category="delegation"), "peer_thread_id", peer_of)
    fill(requests.all(), "answer_denies", lambda data: data.get("result") == "deny", source="raw_answer")
    fill(requests.all(), "decision_denies", lambda data: data.get("result") == "deny", source="raw_decision")

    created = events.filter(type="session.thread_created", raw__contains='"workflow_run_id":"')
    for session_id, thread_id, raw in created.values_list("session_id", "thread_id", "raw"):
        threads.filter(session_id=session_id, thread_id=thread_id).update(workflow_run_id=run_of(decode(raw)))
    fill(threads.filter(raw__contains='"workflow_run_id":"'), "workflow_run_id", run_of)


def peer_of(message: Json) -> str:
    names = ("to_session_thread_id", "to_thread_id", "from_session_thread_id", "from_thread_id")
    return next(filter(None, (label(message.get(name)) for name in names)), "")


def run_of(data: Json) -> str:
    return label(data.get("workflow_run_id"))


class Migration(migrations.Migration):
    dependencies = [("store", "0011_workflow_runs_and_rebuild")]

    operations = [
        add_column("event", "is_denied_by_policy", False),
        add_column("event", "stop_reason", ""),
        add_column("event", "peer_thread_id", "", help_text="The other end of a message between agents."),
        add_column("thread", "workflow_run_id", ""),
        add_column("toolrequest", "answer_denies", False, help_text="Derived from `raw_answer`."),
        add_column("toolrequest", "decision_denies", False, help_text="Derived from `raw_decision`."),
        migrations.RunPython(fill_columns, migrations.RunPython.noop),
    ]
