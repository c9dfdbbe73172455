"""Marks the rows that static/js/transcript/folds.js may fold: failures that differ only in times and ids."""

from dashboard.attention import outputs
from dashboard.attention.findings import digest
from dashboard.attention.repetition import Step
from dashboard.store.models.sessions import MAX_SHORT_LENGTH
from dashboard.store.sessions.transcript import Entry
from dashboard.trace.events import Category
from dashboard.trace.fields import encode


def repeat_key(entry: Entry) -> str:
    """Equal for identical failures, and empty for anything else."""
    event, result = entry.event, entry.result
    if event.category == Category.ERROR:
        return digest([event.type, outputs.normalised(encode(event.data.get("error")))])
    if result is None or len(result.raw) > MAX_SHORT_LENGTH:
        return ""
    step = Step(event.parsed, result.parsed)
    return digest([step.identity, result.is_error, step.output]) if step.has_failed else ""
