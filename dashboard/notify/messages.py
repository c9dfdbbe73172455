"""What alerts say. A title holds no agent's text, since it becomes a mail's subject or an HTTP header."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from django.conf import settings
from django.db import DatabaseError, InterfaceError
from django.template.defaultfilters import pluralize
from django.urls import reverse

from dashboard.notify.escaping import escape_for_alert
from dashboard.store.models import Alert, ToolRequest
from dashboard.store.models.alerts import AlertKind
from dashboard.trace.requests import Kind

logger = logging.getLogger(__name__)

MAX_BODY_LENGTH = 1800
"""With the title, this fits Discord's 2,000 characters."""
_MAX_NAME_LENGTH = 80
_MAX_DETAIL_LENGTH = 300


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    tone: str
    """Apprise's `info`, `success`, `warning` or `failure`."""


def test_message(sender: str, origin: str) -> Message:
    name = escape_for_alert(sender, _MAX_NAME_LENGTH)
    body = f"This is a test from {name}. Alerts will arrive here.\n{_link(origin, 'alerts')}"
    return Message("Threadboard: a test", body, "info")


def database_failed(problem: str) -> Message:
    return Message("Threadboard: the database fails", f"Calls may be waiting unseen. {problem}", "failure")


def database_recovered() -> Message:
    return Message("Threadboard: the database works again", "It can be written again.", "success")


def compose(alerts: Sequence[Alert], origin: str) -> Message:
    """One message for alerts given oldest first. Those that do not fit are counted."""

    def rest(count: int) -> str:
        return f"And {count:,} more: {_link(origin, 'inbox')}"

    entries: list[str] = []
    # The inbox shows the requests that are left out, but not the other alerts.
    for alert in sorted(alerts, key=lambda alert: alert.kind == AlertKind.WAITING):
        try:
            entry = _entry(alert, origin)
        except (DatabaseError, InterfaceError):
            raise
        except Exception:  # Alerts go in order, so raising would hold back all later ones.
            logger.exception("Could not describe alert %s", alert.key)
            entry = f"Something needs attention, but could not be described.\n{_link(origin, 'inbox')}"
        if len("\n\n".join([*entries, entry, rest(len(alerts))])) > MAX_BODY_LENGTH:
            entries.append(rest(len(alerts) - len(entries)))
            break
        entries.append(entry)
    return Message(_title(alerts), "\n\n".join(entries), _tone({alert.kind for alert in alerts}))


def _title(alerts: Sequence[Alert]) -> str:
    counts = Counter(alert.kind for alert in alerts)
    sync_kinds = [alert.kind for alert in alerts if alert.kind in (AlertKind.BLIND, AlertKind.RECOVERED)]
    parts = ["not syncing" if kind == AlertKind.BLIND else "syncing again" for kind in sync_kinds[-1:]]
    if count := counts[AlertKind.WAITING]:
        parts.append(f"{count:,} request{pluralize(count, ' waits,s wait')}")
    if count := counts[AlertKind.FAILED]:
        parts.append(f"{count:,} session{pluralize(count)} failed")
    if count := counts[AlertKind.OUT_OF_BUDGET]:
        parts.append(f"{count:,} session{pluralize(count)} ran out of budget")
    return f"Threadboard: {', '.join(parts)}"


def _tone(kinds: set[str]) -> str:
    if kinds - {AlertKind.WAITING, AlertKind.RECOVERED}:
        return "failure"
    return "warning" if AlertKind.WAITING in kinds else "success"


def _entry(alert: Alert, origin: str) -> str:
    """No line starts with an agent's text, where a dash or a slash could be a list or a command."""
    if alert.request_id is not None:
        return _request_entry(ToolRequest.objects.select_related("session").get(pk=alert.request_id), origin)
    if alert.kind == AlertKind.BLIND:
        cause = escape_for_alert(alert.detail, _MAX_DETAIL_LENGTH)
        return f"Calls may be waiting unseen. {cause}\n{_link(origin, 'inbox')}"
    if alert.kind == AlertKind.RECOVERED:
        return f"Threadboard is following sessions again.\n{_link(origin, 'inbox')}"
    outcome = "failed" if alert.kind == AlertKind.FAILED else "ran out of budget"
    name = escape_for_alert(alert.detail, _MAX_NAME_LENGTH)
    return f"Session “{name}” {outcome}.\n{_link(origin, 'session', alert.session_id)}"


def _request_entry(request: ToolRequest, origin: str) -> str:
    agent, tool, session = (
        escape_for_alert(name, _MAX_NAME_LENGTH)
        for name in (request.agent_name, request.tool_name, request.session.name_in_alerts)
    )
    need = "Result" if request.kind == Kind.RESULT else "Approval"
    lines = [f"{need} needed: {agent or 'an agent'} calls {tool} in “{session}”."]
    if settings.THREADBOARD_NOTIFY_INPUT:
        lines.append(f"Input: {escape_for_alert(json.dumps(request.input, ensure_ascii=False), _MAX_DETAIL_LENGTH)}")
    return "\n".join([*lines, _link(origin, "request", request.session_id, request.call_id)])


def _link(origin: str, page: str, *ids: str) -> str:
    return origin + quote(reverse(page, args=ids), safe="/%")
