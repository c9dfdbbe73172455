"""Writes JSON. The shapes are dataclasses, as Pydantic's writer refuses lone surrogates and deep nesting."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.http import HttpResponse


@dataclass
class Problem:
    detail: str


def to_json(shape: Any) -> str:
    return json.dumps(shape, separators=(",", ":"), default=_plain)


def respond(shape: Any, status: int = 200) -> HttpResponse:
    return HttpResponse(to_json(shape), "application/json", status=status)


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else vars(value)
