"""Orders the index on event ids by session. SQLite copies the table for this."""

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import ProjectState


class RemoveEventConstraint(migrations.RemoveConstraint):
    """The copy would give out the keys of deleted events again, which the search index has already passed."""

    def database_forwards(
        self, app_label: str, schema_editor: BaseDatabaseSchemaEditor, from_state: ProjectState, to_state: ProjectState
    ) -> None:
        is_sqlite = schema_editor.connection.vendor == "sqlite"
        if is_sqlite:
            schema_editor.execute("UPDATE sqlite_sequence SET name = 'kept' WHERE name = 'store_event'")
        super().database_forwards(app_label, schema_editor, from_state, to_state)
        if is_sqlite:
            schema_editor.execute("DELETE FROM sqlite_sequence WHERE name = 'store_event'")
            schema_editor.execute("UPDATE sqlite_sequence SET name = 'store_event' WHERE name = 'kept'")


class Migration(migrations.Migration):
    dependencies = [("store", "0039_index_of_tasks")]

    operations = [
        RemoveEventConstraint("event", "event_once_per_log"),
        # With `fields`, SQLite would copy the table once more.
        migrations.AddConstraint(
            "event", models.UniqueConstraint("session", "event_id", "log", name="event_once_per_log")
        ),
    ]
