"""Replaces the full-text index with an empty one that keeps each event's words in order. The indexer fills it."""

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

STATEMENTS = {
    "sqlite": [
        "DROP TABLE search_entry",
        "DROP TABLE search_session",
        "CREATE TABLE search_entry (event INTEGER PRIMARY KEY, session_id TEXT NOT NULL, words TEXT NOT NULL)",
        "CREATE INDEX search_entry_of_session ON search_entry (session_id)",
        """CREATE VIRTUAL TABLE search_index USING fts5(
            words, content=search_entry, content_rowid=event, columnsize=0, tokenize=ascii
        )""",
        # Twice the default, so that each word is rewritten fewer times as the index grows.
        "INSERT INTO search_index (search_index, rank) VALUES ('automerge', 8)",
        "UPDATE search_progress SET last_event = 0, purge = 0",
    ],
    "postgresql": [
        "DROP TABLE search_entry",
        """CREATE TABLE search_entry (
            event bigint PRIMARY KEY, session_id text NOT NULL, words text NOT NULL, lexemes tsvector NOT NULL
        )""",
        "CREATE INDEX search_entry_lexemes ON search_entry USING gin (lexemes)",
        "CREATE INDEX search_entry_of_session ON search_entry (session_id, event)",
        "INSERT INTO search_queue SELECT id FROM store_event ON CONFLICT DO NOTHING",
    ],
}
REVERSE = {
    "sqlite": [
        "DROP TABLE search_index",
        "DROP TABLE search_entry",
        """CREATE VIRTUAL TABLE search_entry USING fts5(
            words, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '_'"
        )""",
        "CREATE TABLE search_session (number INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL UNIQUE)",
        "UPDATE search_progress SET last_event = 0, purge = 0",
    ],
    "postgresql": [
        "TRUNCATE search_entry",
        "ALTER TABLE search_entry DROP words",
        "ALTER TABLE search_entry RENAME lexemes TO words",
        "INSERT INTO search_queue SELECT id FROM store_event ON CONFLICT DO NOTHING",
    ],
}


def replace(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in STATEMENTS[editor.connection.vendor]:
        editor.execute(statement)


def restore(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in REVERSE[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [
        ("store", "0027_interrupts"),
    ]

    operations = [
        migrations.AddIndex(model_name="thread", index=models.Index(fields=["thread_id"], name="thread_by_id")),
        migrations.RunPython(replace, restore),
    ]
