"""Tells a restored copy of the database from the original."""

import sqlite3

from django.db import connection
from django.utils import timezone

from dashboard.store.models import DatabaseIdentity
from dashboard.trace.fields import Json

_MARK = "backup_mark"
"""The table that marks a backup. It is not a model, so that a copy with an older schema can be marked too."""

# A dump restored on another server changes the first part, and on the same server the second.
_POSTGRES_IDENTITY = "SELECT system_identifier || '/' || %s::regclass::oid FROM pg_control_system()"


def mark(copy: sqlite3.Connection) -> None:
    with copy:
        copy.execute(f"CREATE TABLE IF NOT EXISTS {_MARK} (made_at TEXT)")
        copy.execute(f"INSERT INTO {_MARK} VALUES (?)", [timezone.now().isoformat(timespec="seconds")])


def claim_copy() -> Json | None:
    """Makes a restored copy the original, and returns what is known of the backup. None if it was the original."""
    return _remove_mark() if connection.vendor == "sqlite" else _update_identity()


def _remove_mark() -> Json | None:
    if _MARK not in connection.introspection.table_names():
        return None
    with connection.cursor() as cursor:
        (made_at,) = cursor.execute(f"SELECT min(made_at) FROM {_MARK}").fetchall()[0]
        cursor.execute(f"DROP TABLE {_MARK}")
    return {"backup_made_at": made_at}


def _update_identity() -> Json | None:
    with connection.cursor() as cursor:
        cursor.execute(_POSTGRES_IDENTITY, [DatabaseIdentity._meta.db_table])
        (current,) = cursor.fetchone()
    stored, _ = DatabaseIdentity.objects.get_or_create(pk=1, defaults={"value": current})
    if stored.value == current:
        return None
    DatabaseIdentity.objects.update(value=current)
    return {}
