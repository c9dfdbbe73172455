"""Writes JSON. The shapes are dataclasses, as Pydantic's writer refuses lone surrogates and deep nesting."""

import json
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, TypeVar

from django.http import HttpResponse

Shape = TypeVar("Shape")


@dataclass
class Problem:
    detail: str


WRITE_ERRORS: dict[int, Any] = dict.fromkeys((400, 403, 404, 409, 422, 429, 502, 504), Problem)
"""The error responses of a route that writes to the Managed Agents API."""


def shaped(shape: type[Shape], source: object, **given: Any) -> Shape:
    """A field that is not given is the source's attribute of the same name. An optional text that is empty is null."""
    values = {}
    for field in fields(shape):  # type: ignore[arg-type]
        value = given[field.name] if field.name in given else getattr(source, field.name)
        values[field.name] = value or None if field.type == str | None else value
    return shape(**values)


def to_json(shape: Any) -> str:
    return json.dumps(shape, separators=(",", ":"), default=_serialize)


def respond(shape: Any, status: int = 200) -> HttpResponse:
    return HttpResponse(to_json(shape), "application/json", status=status)


def _serialize(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else vars(value)
