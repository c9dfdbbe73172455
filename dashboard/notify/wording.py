"""What alerts say.

A title holds no agent's text, since it becomes a mail's subject or an HTTP header. No line starts with an agent's
text, where a dash or a slash could be a list or a command.
"""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from django.conf import settings
from django.db import DatabaseError, InterfaceError
from django.urls import reverse
from django.utils import timezone
from django.utils.timesince import timesince

from dashboard.notify.escaping import escape_for_alert
from dashboard.notify.messages import Entry, Message, Severity, incident_key
from dashboard.runtime.grouping import group_by
from dashboard.store.models import Alert, ToolRequest
from dashboard.store.models.alerts import AlertKind, AlertStage
from dashboard.store.models.attention import AttentionKind
from dashboard.trace.requests import Kind
from dashboard.trace.secrets import mask

logger = logging.getLogger(__name__)

MAX_NAMES = 3
_MAX_NAME_LENGTH = 80
_MAX_DETAIL_LENGTH = 300


class _Wording(NamedTuple):
    severity: Severity
    of_one: str
    of_several: str
    noun: str = "session"

    def counting(self, count: int) -> str:
        return f"1 {self.noun} {self.of_one}" if count == 1 else f"{count:,} {self.noun}s {self.of_several}"


# An attention item's own summary can quote a command or its output, so alerts use these words instead.
_WORDINGS: dict[str, _Wording] = {
    AlertKind.WAITING: _Wording(Severity.WARNING, "waits", "wait", "request"),
    AlertKind.SUBAGENT_FAILED: _Wording(Severity.WARNING, "has a failed subagent", "have a failed subagent"),
    AttentionKind.REPEATING: _Wording(Severity.WARNING, "repeats a failing call", "repeat a failing call"),
    AttentionKind.SILENT: _Wording(Severity.WARNING, "has gone silent", "have gone silent"),
    AttentionKind.SPENDING: _Wording(
        Severity.WARNING, "spends fast or nears its budget", "spend fast or near their budgets"
    ),
    AttentionKind.EXPIRED: _Wording(
        Severity.WARNING, "had a call denied by the deadline", "had calls denied by the deadline"
    ),
    AttentionKind.FAILED: _Wording(Severity.CRITICAL, "failed", "failed"),
    AttentionKind.OUT_OF_BUDGET: _Wording(Severity.CRITICAL, "ran out of budget", "ran out of budget"),
    AttentionKind.BLOCKED: _Wording(Severity.CRITICAL, "is blocked", "are blocked"),
    AttentionKind.UNASKED: _Wording(
        Severity.CRITICAL, "ran a call that a deny rule covers", "ran calls that a deny rule covers"
    ),
    AttentionKind.UNDELIVERED: _Wording(Severity.CRITICAL, "has an undelivered decision", "have undelivered decisions"),
    AttentionKind.SECRET: _Wording(Severity.CRITICAL, "exposed a credential", "exposed credentials"),
    AttentionKind.NOT_STARTED: _Wording(Severity.CRITICAL, "did not start", "did not start", "scheduled run"),
}
_REMINDER = _Wording(Severity.CRITICAL, "still waits", "still wait", "request")
_SYNC_TITLES: dict[str, str] = {AlertKind.BLIND: "not syncing", AlertKind.RECOVERED: "syncing again"}


def test_message(sender: str, origin: str) -> Message:
    text = f"This is a test from {escape_for_alert(sender, _MAX_NAME_LENGTH)}. Alerts will arrive here."
    key = incident_key("test", timezone.now().isoformat())
    return Message("Threadboard: a test", (Entry(key, "test", Severity.INFO, text, _link(origin, "alerts")),))


def database_failed(problem: str, since: datetime) -> Message:
    entry = _database_entry(f"Calls may be waiting unseen. {problem}", since)
    return Message("Threadboard: the database fails", (entry,))


def database_recovered(since: datetime) -> Message:
    entry = replace(_database_entry("It can be written again.", since), is_resolved=True)
    return Message("Threadboard: the database works again", (entry,))


def _database_entry(text: str, since: datetime) -> Entry:
    # A restart leaves the incident open, and under the same key the next outage would page nobody.
    return Entry(incident_key("database", since.isoformat()), "database", Severity.CRITICAL, text)


def by_incident(alerts: Sequence[Alert]) -> list[list[Alert]]:
    """Alerts, given oldest first, in groups that each say one thing about one incident."""
    incidents = group_by(alerts, lambda alert: alert.incident)
    return [list(group) for each in incidents.values() for _, group in groupby(each, lambda one: (one.stage, one.kind))]


def compose(alerts: Sequence[Alert], origin: str, approvers: str) -> Message:
    """One message for alerts given oldest first. `approvers` is the destination's group, if it has one."""
    latest = {alert.incident: alert.stage for alert in alerts}
    alerts = [alert for alert in alerts if alert.stage == latest[alert.incident]]
    asking = ToolRequest.objects.select_related("session").defer("raw_call", "session__raw")
    requests = asking.in_bulk({alert.request_id for alert in alerts if alert.request_id})
    groups = by_incident(alerts)
    # The last entries may be left out, so those that matter least come last.
    groups.sort(key=lambda group: (group[0].stage == AlertStage.RESOLVED, group[0].kind == AlertKind.WAITING))
    entries = tuple(_entry(group, requests.get(group[0].request_id), origin, approvers) for group in groups)
    return Message(_title(alerts), entries, _link(origin, "inbox"))


def _title(alerts: Sequence[Alert]) -> str:
    parts = [_SYNC_TITLES[alert.kind] for alert in alerts if alert.kind in _SYNC_TITLES][-1:]
    firing = [alert for alert in alerts if alert.kind not in _SYNC_TITLES and alert.stage != AlertStage.RESOLVED]
    # Several items of one kind in one session are one session.
    subjects = dict.fromkeys((_wording(alert), alert.request_id or alert.session_id or alert.key) for alert in firing)
    parts += [wording.counting(count) for wording, count in Counter(wording for wording, _ in subjects).items()]
    if resolved := {alert.incident for alert in alerts if alert.stage == AlertStage.RESOLVED}:
        parts.append(f"{len(resolved):,} resolved")
    return f"Threadboard: {', '.join(parts)}"


def _wording(alert: Alert) -> _Wording:
    return _REMINDER if alert.stage == AlertStage.REMINDER else _WORDINGS[alert.kind]


def _entry(group: list[Alert], request: ToolRequest | None, origin: str, approvers: str) -> Entry:
    first, inbox = group[0], _link(origin, "inbox")
    if first.kind == AlertKind.BLIND:
        text = f"Calls may be waiting unseen. {escape_for_alert(first.detail, _MAX_DETAIL_LENGTH)}"
        return Entry(first.incident, "not_syncing", Severity.CRITICAL, text, inbox)
    if first.kind == AlertKind.RECOVERED:
        text = "Threadboard is following sessions again."
        return Entry(first.incident, "not_syncing", Severity.CRITICAL, text, inbox, is_resolved=True)
    session_ids = tuple(dict.fromkeys(alert.session_id for alert in group if alert.session_id))
    try:
        if request:
            text, link = _request_text(request, first.stage), _link(origin, "request", *session_ids, request.call_id)
        else:
            text = _group_text(group, approvers)
            link = _link(origin, "session", *session_ids) if len(session_ids) == 1 else inbox
    except (DatabaseError, InterfaceError):
        raise
    except Exception:  # Alerts go in order, so raising would hold back all later ones.
        logger.exception("Could not describe alert %s", first.key)
        text, link = "Something needs attention, but could not be described.", inbox
    is_resolved = first.stage == AlertStage.RESOLVED
    return Entry(
        first.incident,
        first.kind,
        _wording(first).severity,
        f"Resolved: {text}" if is_resolved else text,
        link,
        is_resolved,
        session_ids,
        request.call_id if request else "",
    )


def _group_text(group: list[Alert], approvers: str) -> str:
    first, wording = group[0], _wording(group[0])
    if first.kind == AttentionKind.NOT_STARTED:
        runs = f" {len(group):,} runs failed this way." if len(group) > 1 else ""
        return escape_for_alert(first.detail, _MAX_DETAIL_LENGTH) + runs
    names = list({each.session_id: f"“{escape_for_alert(each.detail, _MAX_NAME_LENGTH)}”" for each in group}.values())
    if first.kind == AlertKind.WAITING:
        for_whom = f" for {escape_for_alert(approvers, _MAX_NAME_LENGTH)}" if approvers else ""
        return f"A request in {names[0]} no longer waits{for_whom}."
    if len(names) == 1:
        return f"Session {names[0]} {wording.of_one}."
    rest = f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return f"{wording.counting(len(names))}: {', '.join(names[:MAX_NAMES])}{rest}."


def _request_text(request: ToolRequest, stage: str) -> str:
    agent, tool, session = (
        escape_for_alert(name, _MAX_NAME_LENGTH)
        for name in (request.agent_name, request.tool_name, request.session.name_in_alerts)
    )
    need = "Result" if request.kind == Kind.RESULT else "Approval"
    waited = timesince(request.opened_at, depth=1).replace("\N{NO-BREAK SPACE}", " ")
    when = f"still needed after {waited}" if stage == AlertStage.REMINDER else "needed"
    text = f"{need} {when}: {agent or 'an agent'} calls {tool} in “{session}”."
    if request.held_by:
        text += f" It is held by {escape_for_alert(request.held_by, _MAX_NAME_LENGTH)}."
    if settings.THREADBOARD_NOTIFY_INPUT:
        text += f"\nInput: {escape_for_alert(json.dumps(mask(request.input), ensure_ascii=False), _MAX_DETAIL_LENGTH)}"
    return text


def _link(origin: str, page: str, *ids: str) -> str:
    return origin + quote(reverse(page, args=ids), safe="/%")
