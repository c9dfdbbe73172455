"""Orders the index on event ids by session."""

import sqlite3

from django.db import OperationalError, migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.backends.utils import CursorWrapper
from django.db.migrations.state import ProjectState

_COLUMNS = '("event_id", "session_id", "log")'
_IN_TABLE = f', CONSTRAINT "event_once_per_log" UNIQUE {_COLUMNS}'
_AS_INDEX = f"CREATE UNIQUE INDEX event_by_id ON store_event {_COLUMNS}"


class RemoveConstraintInPlace(migrations.RemoveConstraint):
    """On SQLite, Django would copy the table, which takes its size in memory and three times that on disk."""

    reduces_to_sql = False  # Or `sqlmigrate`, which should only print, would run it.

    def database_forwards(
        self, app_label: str, schema_editor: BaseDatabaseSchemaEditor, from_state: ProjectState, to_state: ProjectState
    ) -> None:
        if schema_editor.connection.vendor != "sqlite":
            return super().database_forwards(app_label, schema_editor, from_state, to_state)
        with schema_editor.connection.cursor() as cursor:
            # Where it has to stay, it only makes writes slower: the new constraint allows the same rows.
            if turn_into_index(cursor):
                cursor.execute("DROP INDEX event_by_id")


def turn_into_index(cursor: CursorWrapper) -> bool:
    """Declares the constraint as an index with the same content. See sqlite.org/lang_altertable.html#otheralter."""
    [(table,)] = cursor.execute("SELECT sql FROM sqlite_master WHERE name = 'store_event'").fetchall()
    if _IN_TABLE not in table or sqlite3.sqlite_version_info < (3, 35):  # An older one cannot reload its schema.
        return False
    [(version,)] = cursor.execute("PRAGMA schema_version").fetchall()
    cursor.execute("PRAGMA writable_schema = ON")
    try:
        cursor.execute("UPDATE sqlite_master SET sql = %s WHERE name = 'store_event'", [table.replace(_IN_TABLE, "")])
    except OperationalError as error:
        if "may not be modified" not in str(error):  # As a build in defensive mode says, such as Apple's.
            raise
        return False
    else:
        rename = "UPDATE sqlite_master SET name = 'event_by_id', sql = %s WHERE name = 'sqlite_autoindex_store_event_1'"
        cursor.execute(rename, [_AS_INDEX])
        cursor.execute(f"PRAGMA schema_version = {version + 1}")
        return True
    finally:
        cursor.execute("PRAGMA writable_schema = RESET")


class Migration(migrations.Migration):
    dependencies = [("store", "0039_index_of_tasks")]

    operations = [
        RemoveConstraintInPlace("event", "event_once_per_log"),
        # With `fields`, SQLite would copy the table.
        migrations.AddConstraint(
            "event", models.UniqueConstraint("session", "event_id", "log", name="event_once_per_log")
        ),
    ]
