"""Reads many rows at once, but their long JSON one row at a time, since each value can take 16 MiB.

`QuerySet.iterator` is enough only where an index gives the order: SQLite holds every row that it sorts in memory.
"""

from copy import copy
from typing import TypeVar

from django.db.models import Case, F, Model, QuerySet, When
from django.db.models.functions import Length
from django.db.models.lookups import LessThanOrEqual

from dashboard.store.models import Event, ToolRequest
from dashboard.store.models.sessions import MAX_SHORT_LENGTH

M = TypeVar("M", bound=Model)

_PREFIX = "short_"
_LONG_COLUMNS: dict[type[Model], tuple[str, ...]] = {Event: ("raw",), ToolRequest: ("raw_call", "raw_answer")}


def if_short(column: str) -> Case:
    """The column's value, or NULL if it is long."""
    return Case(When(LessThanOrEqual(Length(column), MAX_SHORT_LENGTH), then=F(column)))


def read_long(model: type[Model], pk: int, column: str) -> str:
    """The JSON that `if_short` left out. It is an empty object if the row has been deleted since."""
    return next(iter(model._default_manager.filter(pk=pk).values_list(column, flat=True)), "{}")


def defer_long(rows: QuerySet[M]) -> QuerySet[M]:
    """Leaves out the API's JSON where it is long. Pass each row through `with_long` before reading that JSON."""
    columns = _LONG_COLUMNS[rows.model]
    return rows.defer(*columns).annotate(**{_PREFIX + column: if_short(column) for column in columns})


def with_long(row: M) -> M:
    """A row with long JSON is copied: Django reads that on first use, and it is freed with the copy."""
    found = {name.removeprefix(_PREFIX): value for name, value in vars(row).items() if name.startswith(_PREFIX)}
    short = {column: value for column, value in found.items() if value is not None}
    vars(row).update(short)
    return row if short == found else copy(row)
