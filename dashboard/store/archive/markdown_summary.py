"""The summary with which the Markdown export begins."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

from dashboard.store.archive.markup import fenced, inline, utc_time
from dashboard.store.summary.delegations import Delegation
from dashboard.store.summary.files import texts_of
from dashboard.store.summary.quotes import Quote
from dashboard.store.summary.session import Summary
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import mapping
from dashboard.trace.text.diffs import signed_lines


def summary_parts(summary: Summary, names: Mapping[str, str]) -> Iterator[str]:
    """`names` has each thread's name."""
    yield "\n## Summary\n" if summary.has_ended else "\n## Summary so far\n"
    yield from (f"\n**{inline(gap)}**\n" for gap in summary.gaps)
    yield _quoted("Task", summary.task)
    if summary.has_ended:
        yield _heading(f"Ended: {summary.outcome_words}", summary.ending)
        yield fenced(summary.last_error.text) if summary.last_error else ""
    yield _quoted(summary.answer_name, summary.answer)
    if error := summary.first_error:
        call, who = summary.failed_call, names.get(error.thread_id, names[PRIMARY])
        yield _heading(f"First error, in {who}" + (f" calling {call.tool_name}" if call else ""), error)
        yield (fenced(call.text) if call else "") + fenced(error.text)
    for denial in summary.denials:
        yield _quoted(f"{denial.verdict}: {denial.call.tool_name}", denial.call)
        yield f"\nReason:\n{fenced(denial.reason)}" if denial.reason else ""
    if waits := summary.waits:
        yield f"\n### Waited for people\n\nTime: {_duration(waits.seconds)}. Requests: {waits.count:,}.\n"
    if summary.files:
        yield "\n### Files changed\n"
        yield fenced("\n".join(f"+{file.added} -{file.removed} {file.path}" for file in summary.files))
    for delegation in summary.delegations:
        yield from _delegation(delegation, names[delegation.thread.thread_id])


def diff_parts(summary: Summary) -> Iterator[str]:
    for file in summary.files:
        yield f"\n## Changes to {inline(file.path)}\n"
        for call in file.events():
            lines = signed_lines(*texts_of(mapping(call.data.get("input"))))
            yield f"\nBy {call.tool_name} at {utc_time(call.at)}:\n" + fenced("\n".join(lines), "diff")


def _delegation(delegation: Delegation, name: str) -> Iterator[str]:
    yield _heading(f"Delegation to {name}", delegation.asked)
    yield f"\nTime: {_duration(delegation.seconds)}. Cost: {inline(str(delegation.cost or 'not known'))}.\n"
    if delegation.asked:
        yield f"\nAsked:\n{fenced(delegation.asked.text)}"
    yield (
        f"\nReturned:\n{fenced(delegation.returned.text)}"
        if delegation.returned
        else f"\n{delegation.without_reply}.\n"
    )


def _heading(words: str, event: Quote | None) -> str:
    """With the time by which the event is found in the transcript below."""
    return f"\n### {inline(words)}{f' · {utc_time(event.at)}' if event else ''}\n"


def _quoted(heading: str, quote: Quote | None) -> str:
    return _heading(heading, quote) + fenced(quote.text) if quote else ""


def _duration(seconds: float | None) -> str:
    return "not known" if seconds is None else str(timedelta(seconds=round(seconds)))
