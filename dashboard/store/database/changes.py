"""Reads many sessions' rows in one query. In SQL, since the ORM cannot join a list."""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any

from django.db import connection, models

from dashboard.store.database.prepared import slot, slots
from dashboard.store.models import Event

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


def rows_of_events(ids: Mapping[str, Collection[str]], columns: Sequence[str], condition: str = "TRUE") -> list[Any]:
    """`ids` maps a session's id to its events' ids. The SQL is the same for any number, so it is compiled once."""
    if not any(ids.values()):
        return []
    parameters: list[Any]
    if connection.vendor == "sqlite":
        listed = (
            "SELECT owner.key AS column1, item.value AS column2 FROM json_each(%s) owner, json_each(owner.value) item"
        )
        parameters = [json.dumps(ids, default=list)]
    else:
        listed = "SELECT unnest(%s::text[]) AS column1, unnest(%s::text[]) AS column2"
        parameters = [[key for key in ids for _ in ids[key]], [each for key in ids for each in ids[key]]]
    is_listed = "session_id = listed.column1 AND event_id = listed.column2"
    return _select(Event, listed, columns, f"{is_listed} AND {condition}", parameters)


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
    return _select(model, f"VALUES {values}", columns, condition, [*chain.from_iterable(listed), *parameters])


def _select(
    model: type[models.Model], listed: str, columns: Sequence[str], condition: str, parameters: Sequence[Any]
) -> list[Any]:
    tables = f"({listed}) AS listed CROSS JOIN {model._meta.db_table}"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {', '.join(columns)} FROM {tables} WHERE {condition}", parameters)
        return cursor.fetchall()
