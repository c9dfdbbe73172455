"""Carries out the oldest unfinished purge in short steps. Any process may take the next, and any may be repeated."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import connection
from django.utils import timezone

from dashboard.store import audit, search
from dashboard.store.database.checkpoints import truncate_log
from dashboard.store.database.prepared import Prepared
from dashboard.store.database.transactions import writing
from dashboard.store.models import Event, Purge, ToolRequest
from dashboard.store.purging import files, rows
from dashboard.trace.fields import encode
from dashboard.trace.secrets.erasing import Eraser

POSTGRES_DELAY = timedelta(seconds=7)
"""There, a write that began before the purge can commit after it. None lasts this long."""

_UNFINISHED = Prepared(lambda: Purge.objects.filter(finished_at=None).order_by("pk")[:1])


def _merge_index() -> bool:
    return not search.drop_removed_words()


def _empty_log() -> bool:
    if not truncate_log():
        raise rows.MustWait("It waits for a long read of the database, such as an export or a backup, to end.")
    return True


_AFTER_TABLES: dict[str, Callable[[], bool]] = {
    "search index": _merge_index,
    "unused space": files.clear_unused_space,
    "zeros": files.free_zeros,
    "write-ahead log": _empty_log,
}


def stages() -> list[str]:
    return [*rows.tables(), *_AFTER_TABLES]


def purge_some() -> bool:
    """Returns whether more can be done at once."""
    purge = next(iter(_UNFINISHED.models()), None)
    if purge is None or (connection.vendor == "postgresql" and timezone.now() < purge.started_at + POSTGRES_DELAY):
        return False
    try:
        if purge.stage not in stages():  # It is new, or an upgrade has removed its table.
            last_event = Event.objects.order_by("pk").values_list("pk", flat=True).last() or 0
            _save(purge, stage=stages()[0], raw_last_key="null", last_event=last_event)
        elif purge.stage not in _AFTER_TABLES:
            _erase_some(purge)
        else:
            is_vacuum = purge.stage == "unused space" and files.can_vacuum()
            if _AFTER_TABLES[purge.stage]():
                _next_stage(purge, was_vacuumed=purge.was_vacuumed or is_vacuum)
    except rows.MustWait as reason:
        _save(purge, problem=str(reason))
        return False
    return True


@contextmanager
def repeating_purges_begun_meanwhile() -> Iterator[None]:
    """For work that stores text later than it erased it, by when a new purge may have passed those tables."""
    known = list(Purge.objects.values_list("pk", flat=True))
    try:
        yield
    finally:
        if (begun := Purge.objects.exclude(pk__in=known)).exists():
            with writing():
                begun.update(stage="", finished_at=None)


def _erase_some(purge: Purge) -> None:
    model = rows.tables()[purge.stage]
    cuts = [] if model in (Event, ToolRequest) else json.loads(purge.raw_cuts)  # These two hold no headlines.
    erasing = rows.erasing_with(Eraser(purge.salt, json.loads(purge.raw_digests), cuts))
    found, last_key = rows.find_some(model, json.loads(purge.raw_last_key), erasing)
    with writing():
        if found:
            rows.erase(model, found, erasing, purge)
        if last_key is None or (model is Event and last_key >= purge.last_event):
            _next_stage(purge, erased_rows=purge.erased_rows + len(found))
        else:
            _save(purge, raw_last_key=encode(last_key), erased_rows=purge.erased_rows + len(found))


def _next_stage(purge: Purge, **values: Any) -> None:
    later = stages()[stages().index(purge.stage) + 1 :]
    if later:
        cuts = "[]" if later[0] in _AFTER_TABLES else purge.raw_cuts
        _save(purge, stage=later[0], raw_last_key="null", raw_cuts=cuts, **values)
        return
    with writing():
        if _save(purge, finished_at=timezone.now(), **values):
            audit.record(audit.SYSTEM, "purge.finished", purge=purge.pk, kinds=purge.kinds, rows=purge.erased_rows)


def _save(purge: Purge, **values: Any) -> bool:
    """Returns False if another process has taken this step meanwhile."""
    unmoved = Purge.objects.filter(pk=purge.pk, stage=purge.stage, raw_last_key=purge.raw_last_key, finished_at=None)
    with writing():
        return bool(unmoved.update(**{"problem": ""} | values))
