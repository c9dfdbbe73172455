"""Query strings, cursors and pages."""

import base64
import itertools
import json
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from dashboard.simulator.wire import ApiError, encode, one_of, parse_stamp

Item = TypeVar("Item")
COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
TIME_FILTERS = tuple(f"created_at[{name}]" for name in COMPARISONS)


class Query:
    """A request's query string, refused if it has a parameter that the route does not take."""

    def __init__(self, values: dict[str, list[str]], *allowed: str) -> None:
        self._values = values
        for name in values:
            if name not in (*allowed, "beta"):
                raise ApiError(400, f"{name}: unknown query parameter")
        self.order = one_of(self.get("order"), "order", "asc", "desc") if "order" in values else None
        self._bounds = []
        for name, compare in zip(TIME_FILTERS, COMPARISONS.values(), strict=True):
            if name in values:
                if (bound := parse_stamp(self.get(name))) is None:
                    raise ApiError(400, f"{name}: must be an RFC 3339 time")
                self._bounds.append((compare, bound))

    def get(self, name: str) -> str | None:
        return self._values[name][-1] if name in self._values else None

    def many(self, name: str, *choices: str) -> set[str]:
        return {one_of(value, name, *choices) if choices else value for value in self._values.get(name, [])}

    def flag(self, name: str) -> bool:
        return one_of((self.get(name) or "false").lower(), name, "true", "false") == "true"

    def number(self, name: str, maximum: int = 2**31) -> int | None:
        value = self.get(name)
        if value is not None and not (value.isdecimal() and len(value) < 12 and 1 <= int(value) <= maximum):
            raise ApiError(400, f"{name}: must be a number from 1 to {maximum}")
        return None if value is None else int(value)

    def in_period(self, micros: int | None) -> bool:
        """Something with no stamp yet matches no time filter."""
        for compare, bound in self._bounds:  # noqa: SIM110 (a generator per event triples the cost of a long scan)
            if micros is None or not compare(micros, bound):
                return False
        return True

    def cursor(self, order: str, *types: type) -> list[Any] | None:
        page = self.get("page")
        if page is None:
            return None
        try:
            made_for, *position = json.loads(base64.urlsafe_b64decode(page.removeprefix("page_")))
        except (TypeError, ValueError):
            raise ApiError(400, "page: invalid cursor") from None
        if tuple(map(type, position)) != types:
            raise ApiError(400, "page: invalid cursor")
        if made_for != order:
            raise ApiError(400, "page: the cursor was made for another order")
        return list(position)


def make_cursor(order: str, *position: object) -> str:
    return "page_" + base64.urlsafe_b64encode(encode([order, *position])).decode()


def page_body(rows: Iterable[bytes], **cursors: str | None) -> bytes:
    """A cursor that leads nowhere is left out, not null."""
    tail = "".join(f',"{name}":"{cursor}"' for name, cursor in cursors.items() if cursor)
    return b'{"data":[' + b",".join(rows) + b"]" + tail.encode() + b"}"


def page_of(
    items: Sequence[Item],
    query: Query,
    render: Callable[[Item], bytes],
    keep: Callable[[Item], bool] = lambda _: True,
    *,
    order: str = "asc",
    default_limit: int = 1000,
    max_limit: int = 1000,
) -> bytes:
    """Page through a list that only grows at its end, so that an index is a stable position."""
    order = query.order or order
    limit = query.number("limit", max_limit) or default_limit
    cursor = query.cursor(order, int)
    if order == "asc":
        indexes = range(max(0, cursor[0] + 1) if cursor else 0, len(items))
    else:
        indexes = range(min(len(items), cursor[0] if cursor else len(items)) - 1, -1, -1)
    found = list(itertools.islice((index for index in indexes if keep(items[index])), limit + 1))
    next_page = make_cursor(order, found[limit - 1]) if len(found) > limit else None
    return page_body((render(items[index]) for index in found[:limit]), next_page=next_page)
