"""Finds the calls that may have changed files of given names."""

import json
import re
from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, Subquery

from dashboard.store.models import Event, ToolRequest
from dashboard.trace.events import Category

FILE_TOOLS = ("write", "edit")
MAX_CALLS = 500

# In the stored JSON: a file tool's path, or the target of a redirect or of `tee`, up to the file's name.
_BEFORE_NAME = r"""("file_path":"([^"]*/)?|(>|tee( -a)? )[ '"\\]*([^ >]*/)?)"""


def calls_changing(session_ids: Collection[str], names: Collection[str]) -> list[Event]:
    """Newest first, without denied calls and failed writes. Each has `failed`, which is None until it has a result."""
    if not names:
        return []
    any_name = "|".join(re.escape(json.dumps(name)[1:-1]) for name in sorted(names))
    same_call = {"session": OuterRef("session"), "call_id": OuterRef("call_id")}
    results = Event.objects.filter(**same_call, category=Category.RESULT)
    calls = (
        Event.objects.filter(session__in=session_ids, category=Category.CALL, tool_name__in=(*FILE_TOOLS, "bash"))
        .filter(is_copy=False, is_denied_by_policy=False, raw__regex=f"{_BEFORE_NAME}({any_name})")
        .exclude(Exists(ToolRequest.objects.filter(**same_call, answer_denies=True)))
        .exclude(Q(tool_name__in=FILE_TOOLS) & Exists(results.filter(is_error=True)))
        .annotate(failed=Subquery(results.values("is_error")[:1]))
    )
    return list(calls.order_by("-position", "-pk")[:MAX_CALLS])
