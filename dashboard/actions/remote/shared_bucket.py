"""The read budget of several processes. It lives in the database, so it holds while Redis is down."""

import time
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from typing import TypeVar

from dashboard.store.database.transactions import DatabaseThread, writing
from dashboard.store.models import ReadTokens
from dashboard.upstream.bucket import Bucket, Level

T = TypeVar("T")

_database = DatabaseThread("budget")


class SharedBucket(Bucket):
    async def _with_level(self, use: Callable[[Level, float], T]) -> T:
        return await _database.run(_with_stored_level, use)


def _with_stored_level(use: Callable[[Level, float], T]) -> T:
    with writing():
        row, _ = ReadTokens.objects.select_for_update().get_or_create(pk=1)
        before = Level(*(getattr(row, field.name) for field in fields(Level)))
        result = use(level := replace(before), time.time())
        if level != before:
            ReadTokens.objects.update(**asdict(level))
        return result
