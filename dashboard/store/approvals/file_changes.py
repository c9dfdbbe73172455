"""Finds the calls that may have changed files of given names."""

import json
import re
from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, Subquery
from django.db.models.functions import Length

from dashboard.store.long_json import defer_long
from dashboard.store.models import Event, ToolRequest
from dashboard.trace.events import Category

FILE_TOOLS = ("write", "edit")
MAX_CALLS = 500
# Postgres refuses a pattern that is too long.
MAX_NAMES_PER_PATTERN = 200
MAX_NAME_IN_PATTERN = 30

# In the stored JSON: a file tool's path, or the target of a redirect or of `tee`, up to the file's name.
_BEFORE_NAME = r"""("file_path":"([^"]*/)?|(>|tee( -a)? )[ '"\\]{0,6}([^ >]*/)?)"""


def calls_changing(session_ids: Collection[str], names: Collection[str]) -> list[Event]:
    """Newest first, without denied calls and failed writes, and without their long JSON.

    Each has the `size` of its JSON, and `failed`, which is None until it has a result.
    """
    if not names:
        return []
    same_call = {"session": OuterRef("session"), "call_id": OuterRef("call_id")}
    results = Event.objects.filter(**same_call, category=Category.RESULT)
    calls = (
        Event.objects.filter(session__in=session_ids, category=Category.CALL, tool_name__in=(*FILE_TOOLS, "bash"))
        .filter(_naming(names), is_copy=False, is_denied_by_policy=False)
        .exclude(Exists(ToolRequest.objects.filter(**same_call, answer_denies=True)))
        .exclude(Q(tool_name__in=FILE_TOOLS) & Exists(results.filter(is_error=True)))
        .annotate(failed=Subquery(results.values("is_error")[:1]), size=Length("raw"))
    )
    return list(defer_long(calls).order_by("-position", "-pk")[:MAX_CALLS])


def _naming(names: Collection[str]) -> Q:
    escaped = sorted({re.escape(json.dumps(name)[1:-1][:MAX_NAME_IN_PATTERN]) for name in names})
    condition = Q()
    for start in range(0, len(escaped), MAX_NAMES_PER_PATTERN):
        condition |= Q(raw__regex=f"{_BEFORE_NAME}({'|'.join(escaped[start : start + MAX_NAMES_PER_PATTERN])})")
    return condition
