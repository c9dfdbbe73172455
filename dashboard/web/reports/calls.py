"""The tool calls of all sessions: a filtered table, and its CSV."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.actions.permissions import Permission, may
from dashboard.runtime.spreadsheet import as_csv
from dashboard.store import search
from dashboard.store.calls import listing, progress
from dashboard.store.models import CallOutcome, ToolCall
from dashboard.store.sessions.transcript import EventKey
from dashboard.trace.decoding import decode
from dashboard.trace.fields import label, main_text
from dashboard.trace.secrets import mask
from dashboard.web.common.downloads import download
from dashboard.web.common.error_pages import notice
from dashboard.web.common.filters import ParameterField, checkbox_field, choice_field
from dashboard.web.common.request import PageRequest, in_readers_zone
from dashboard.web.common.scope import ScopedFilterForm
from dashboard.web.text.escaping import spell_out
from dashboard.web.text.tool_input import summarize_input

PAGE_SIZE = 50

_COLUMNS = {"tool": "tool_name", "agent": "agent_name", "decider": "decider_name"}
_TONES: dict[str, str] = {CallOutcome.FAILED: "bad", CallOutcome.DENIED: "bad", CallOutcome.OPEN: "waiting"}
_CSV_HEADER = (
    *("at", "session", "agent", "tool", "summary", "writes", "outcome", "seconds", "decider_type", "decider_name"),
    *("session_id", "thread_id", "call_id", "input"),
)


def _read_cursor(text: str) -> EventKey | None:
    cursor = EventKey.parse(text)
    if text and not cursor:
        raise ValueError("must come from the link to an older page")
    return cursor


class CallFilterForm(ScopedFilterForm):
    q = ParameterField(listing.read_text)
    tool = ParameterField(widget=forms.Select)
    outcome = choice_field(dict(CallOutcome.choices))
    agent = ParameterField(widget=forms.Select)
    decider = ParameterField(widget=forms.Select, label="Decided by")
    writes = checkbox_field()
    session_id = ParameterField(widget=forms.HiddenInput)
    before = ParameterField(_read_cursor)

    def __init__(self, query: Mapping[str, Any]) -> None:
        super().__init__(query)
        for name in _COLUMNS:
            self.fields[name].widget.choices = partial(self._choices, name)

    def calls(self) -> listing.Calls:
        """All that match, whichever page `before` asks for."""
        given = self.cleaned_data
        texts = {name: given[name] for name in ("tool", "outcome", "agent", "decider", "session_id")}
        selection = listing.Selection(
            text=given["q"], writes_only=given["writes"], days=self.days_chosen, scope=self.scope, **texts
        )
        return selection.calls()

    def _choices(self, name: str) -> dict[str, str]:
        values = [*listing.values_of(_COLUMNS[name]), self.data.get(name, "")]
        return {"": "Any"} | {value: spell_out(value) for value in values if value}


@dataclass(frozen=True)
class Row:
    call: ToolCall
    session_name: str

    @property
    def server(self) -> str:
        return label(self.call.event.data.get("mcp_server_name"))

    @property
    def summary(self) -> str:
        return summarize_input(self.call.event.data.get("input"))

    @property
    def tone(self) -> str:
        return _TONES.get(self.call.outcome, "quiet")


@require_safe
@in_readers_zone
def show(request: HttpRequest) -> HttpResponse:
    form = CallFilterForm(request.GET)
    if not form.is_valid():
        return render(request, "reports/calls.html", {"form": form}, status=400)
    behind = progress.behind()  # First, so that no call is missing without a word.
    calls = list(listing.before(form.calls(), form.cleaned_data["before"])[: PAGE_SIZE + 1])
    shown, names = calls[:PAGE_SIZE], listing.session_names(calls)
    context = {
        "form": form,
        "rows": [Row(call, names.get(call.session_id, "")) for call in shown],
        "query": form.address_with(before=""),
        "older": EventKey(shown[-1].position, shown[-1].pk) if len(calls) > PAGE_SIZE else None,
        "behind": behind,
        "unindexed": search.backlog() if form.cleaned_data["q"] else 0,
    }
    return render(request, "reports/calls.html", context)


@require_safe
@in_readers_zone
def export(request: PageRequest) -> HttpResponseBase:
    form = CallFilterForm(request.GET)
    if not form.is_valid():
        return HttpResponse(notice("Nothing was exported", form.problem), status=400)
    if progress.behind().rebuilding:  # A file has no place for the page's warning.
        return HttpResponse(notice("Nothing was exported", "Stored sessions are still being read."), status=503)
    rows = _csv_rows(form.calls(), exact=may(request.user, Permission.REVEAL))
    return download("threadboard-calls.csv", as_csv(_CSV_HEADER, rows, form.zone))


def _csv_rows(calls: listing.Calls, *, exact: bool) -> Iterator[list[Any]]:
    for batch in listing.in_batches(calls):
        names = listing.session_names(batch)
        for call in batch:
            data = decode(call.event.raw)  # `Event.exact` would keep it for as long as the batch.
            tool_input = (data if exact else mask(data)).get("input")
            what = [
                call.at,
                names.get(call.session_id),
                *mask([call.agent_name, call.tool_name]),
                main_text(tool_input),
            ]
            how = [call.writes, call.outcome, call.seconds, call.decider_type, call.decider_name]
            yield [*what, *how, call.session_id, call.thread_id, call.call_id, tool_input]
