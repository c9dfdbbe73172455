"""Queries that run for every event or page, compiled once.

Django takes far longer to build one than the database to run it. Without this module, an event takes several times as
long to reach a viewer under load; docs/performance.md has the figures.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.db.models import Func, Model, QuerySet, Value
from django.db.models.expressions import Col, RawSQL

M = TypeVar("M", bound=Model)

_ROWS_PER_INSERT = 50
"""Few enough that SQLite meets the same statement again, and has it compiled."""

sqlite3.register_adapter(bool, int)  # Or the module looks in three places for a way to convert each one.


@dataclass(frozen=True)
class _Slot:
    name: str
    is_list: bool = False

    def filled(self, values: dict[str, Any], database: BaseDatabaseWrapper) -> Any:
        value = values[self.name]
        if not self.is_list:
            return database.ops.adapt_datetimefield_value(value) if isinstance(value, datetime) else value
        return json.dumps(list(value)) if database.vendor == "sqlite" else list(value)


def slot(name: str) -> Any:
    """Stands for a number, a text or a time that is given when the query runs."""
    return RawSQL("%s", [_Slot(name)])


def slots(name: str, postgres_type: str = "text") -> Any:
    """Stands for the right side of an `__in` lookup."""
    each = "value FROM json_each(%s)" if connection.vendor == "sqlite" else f"unnest(%s::{postgres_type}[])"
    return RawSQL(f"SELECT {each}", [_Slot(name, is_list=True)])


class Prepared(Generic[M]):
    """A queryset with slots, turned into SQL once, on first use."""

    def __init__(self, build: Callable[[], QuerySet[M, Any]]) -> None:
        self._build = build

    def models(self, **values: Any) -> list[M]:
        model, names, found = self._compiled.model, self._compiled.names, []
        for row in self.converted_rows(**values):
            found.append(model.from_db(DEFAULT_DB_ALIAS, names, row[: len(names)]))
            vars(found[-1]).update(zip(self._compiled.annotations, row[len(names) :], strict=True))
        return found

    def converted_rows(self, **values: Any) -> list[list[Any]]:
        """For a `values_list` with times or truth values."""
        database, rows = connections[DEFAULT_DB_ALIAS], list(map(list, self.rows(**values)))
        for row in rows:
            for place, (conversions, column) in self._compiled.converters.items():
                for convert in conversions if row[place] is not None else ():
                    row[place] = convert(row[place], column, database)
        return rows

    def rows(self, **values: Any) -> list[tuple[Any, ...]]:
        """For a `values_list` of numbers and texts, which need no conversion."""
        database = connections[DEFAULT_DB_ALIAS]
        parameters = {
            name: each.filled(values, database) if isinstance(each, _Slot) else each
            for name, each in self._compiled.parameters.items()
        }
        with database.cursor() as cursor:
            cursor.execute(self._compiled.sql, parameters)
            return cursor.fetchall()

    @cached_property
    def _compiled(self) -> "_Compiled[M]":
        queryset = self._build()
        compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, in_order = compiler.as_sql()
        # For SQLite, Django rewrites the placeholders at each run, and named ones ten times as fast.
        parameters = {f"p{number}": each for number, each in enumerate(in_order)}
        sql = sql.replace("%%", "%%%%") % tuple(f"%({name})s" for name in parameters)
        columns = [column for column, _, _ in compiler.select]
        names = [column.target.attname for column in columns if isinstance(column, Col)]
        annotations = list(queryset.query.annotation_select)
        return _Compiled(queryset.model, sql, parameters, names, annotations, compiler.get_converters(columns))


@dataclass(frozen=True)
class _Compiled(Generic[M]):
    model: type[M]
    sql: str
    parameters: dict[str, Any]
    names: list[str]
    annotations: list[str]
    converters: dict[int, tuple[list[Callable[..., Any]], Any]]


def counting(build: Callable[[], QuerySet[M]]) -> Prepared[M]:
    """Its one row holds the number of the queryset's rows."""
    return Prepared(lambda: build().values_list(Func(Value(1), function="COUNT")))


def insert(model: type[Model], rows: Iterable[dict[str, Any]]) -> None:
    """`bulk_create` without the instances. Each row has the same columns, and values that need no conversion."""
    rows = list(rows)
    if rows:
        columns = ", ".join(f'"{column}"' for column in rows[0])
        insert_into = _insert_into_sqlite if connection.vendor == "sqlite" else _copy_into_postgres
        with connection.cursor() as cursor, connection.wrap_database_errors:
            insert_into(cursor, f'"{model._meta.db_table}" ({columns})', rows)


def _insert_into_sqlite(cursor: CursorWrapper, target: str, rows: list[dict[str, Any]]) -> None:
    """Goes past Django's cursor, which would rewrite every placeholder.

    Without OR FAIL, SQLite copies each page that it changes, to undo a failed statement. The transaction does that.
    """
    places = f"({', '.join('?' * len(rows[0]))})"
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        some = rows[start : start + _ROWS_PER_INSERT]
        values = list(chain.from_iterable(row.values() for row in some))
        cursor.connection.execute(f"INSERT OR FAIL INTO {target} VALUES {', '.join([places] * len(some))}", values)


def _copy_into_postgres(cursor: CursorWrapper, target: str, rows: list[dict[str, Any]]) -> None:
    """Both psycopg and the server take far longer over an INSERT of thousands of values."""
    with cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(tuple(row.values()))
