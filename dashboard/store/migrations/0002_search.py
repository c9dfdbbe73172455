"""The full-text index. Its tables differ by database, so they have no models; see `store.search`."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

CREATE = {
    "sqlite": [
        """CREATE VIRTUAL TABLE search_entry USING fts5(
            words, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '_'"
        )""",
        # Twice the default, so that each token is rewritten fewer times as the index grows.
        "INSERT INTO search_entry (search_entry, rank) VALUES ('automerge', 8)",
        "CREATE TABLE search_session (number INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL UNIQUE)",
        "CREATE TABLE search_progress (last_event INTEGER NOT NULL, purge INTEGER NOT NULL)",
        "INSERT INTO search_progress VALUES (0, 0)",
    ],
    "postgresql": [
        "CREATE TABLE search_entry (event bigint PRIMARY KEY, session_id text NOT NULL, words tsvector NOT NULL)",
        "CREATE INDEX search_entry_words ON search_entry USING gin (words)",
        "CREATE INDEX search_entry_of_session ON search_entry (session_id, event)",
        "CREATE TABLE search_queue (event bigint PRIMARY KEY)",
        """CREATE FUNCTION search_enqueue() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN INSERT INTO search_queue SELECT id FROM added; RETURN NULL; END
        $$""",
        """CREATE TRIGGER search_enqueue AFTER INSERT ON store_event REFERENCING NEW TABLE AS added
            FOR EACH STATEMENT EXECUTE FUNCTION search_enqueue()""",
        "INSERT INTO search_queue SELECT id FROM store_event",
    ],
}
DROP = {
    "sqlite": ["DROP TABLE search_entry", "DROP TABLE search_session", "DROP TABLE search_progress"],
    "postgresql": ["DROP FUNCTION search_enqueue CASCADE", "DROP TABLE search_entry, search_queue"],
}


def create(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in CREATE[editor.connection.vendor]:
        editor.execute(statement)


def drop(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in DROP[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("store", "0001_initial")]
    operations = [migrations.RunPython(create, drop)]
