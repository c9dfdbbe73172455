"""Reads many sessions' rows in one query, for work behind ingest. In SQL, since the ORM cannot join a list."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.db import connection, models

from dashboard.store.database.prepared import slot, slots

Changes = Mapping[str, tuple[int, int]]
"""For each session, the change number that was examined last, and the one that it has now."""


def changed_rows(
    model: type[models.Model], changes: Changes, columns: Sequence[str], condition: str, *parameters: object
) -> list[Any]:
    """`condition` is SQL. It must fit no other index, so that SQLite stays on the one by change."""
    spans = [(session_id, was, now) for session_id, (was, now) in changes.items()]
    in_span = f"session_id = listed.column1 AND change > listed.column2 AND change <= listed.column3 AND {condition}"
    return _joined(model, spans, columns, in_span, parameters)


def rows_of_calls(model: type[models.Model], calls: Collection[tuple[str, str]], columns: Sequence[str]) -> list[Any]:
    """`calls` are pairs of a session's id and a call's."""
    return _joined(model, list(calls), columns, "session_id = listed.column1 AND call_id = listed.column2", ())


def of_calls() -> models.Q:
    """For a prepared query about the `call_ids` of one `session_id`."""
    return models.Q(session_id=slot("session_id"), call_id__in=slots("call_ids"))


def _joined(
    model: type[models.Model],
    listed: Sequence[Sequence[Any]],
    columns: Sequence[str],
    condition: str,
    parameters: Sequence[Any],
) -> list[Any]:
    if not listed:
        return []
    values = ", ".join([f"({', '.join(['%s'] * len(listed[0]))})"] * len(listed))
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {', '.join(columns)} FROM (VALUES {values}) AS listed CROSS JOIN {model._meta.db_table}"
            f" WHERE {condition}",
            [*(value for row in listed for value in row), *parameters],
        )
        return cursor.fetchall()
