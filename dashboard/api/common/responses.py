"""Writes JSON. The shapes are dataclasses, as Pydantic's writer refuses lone surrogates and deep nesting."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.http import HttpResponse


@dataclass
class Problem:
    detail: str


WRITE_ERRORS: dict[int, Any] = dict.fromkeys((400, 403, 404, 409, 422, 429, 502, 504), Problem)
"""The error responses of a route that writes to the Managed Agents API."""


def to_json(shape: Any) -> str:
    return json.dumps(shape, separators=(",", ":"), default=_serialize)


def respond(shape: Any, status: int = 200) -> HttpResponse:
    return HttpResponse(to_json(shape), "application/json", status=status)


def _serialize(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else vars(value)
