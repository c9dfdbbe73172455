"""Fits a message to one of Apprise's plugins: its format, its limits, and its fields for keys and details.

Apprise takes such fields only as options of a plugin, so each message is sent by a new plugin with its own options.
"""

import sys
from functools import partial
from typing import Any, NamedTuple

from dashboard.notify.messages import MAX_BODY_LENGTH, Entry, Message, Severity
from dashboard.trace.fields import Json

Plugin = Any
"""An instance of one of Apprise's plugins, whose options differ."""


class _Pager(NamedTuple):
    """The names of a plugin's options."""

    key: str
    details: str = ""


_PAGERS = {
    "NotifyFireHydrant": _Pager("dedup", "annotations"),
    "NotifyGoAlert": _Pager("dedup", "meta"),
    "NotifyILert": _Pager("dedup", "labels"),
    "NotifyIncidentIO": _Pager("dedup", "metadata"),
    "NotifyJira": _Pager("alias", "details"),
    "NotifyOpsgenie": _Pager("alias", "details"),
    "NotifyOpsiMate": _Pager("dedup", "xtags"),
    "NotifyPagerDuty": _Pager("dedup", "details"),
    "NotifyPagerTree": _Pager("thirdparty", "meta_extras"),
    "NotifySIGNL4": _Pager("external_id"),
    "NotifySplunk": _Pager("entity_id"),
    "NotifySquadcast": _Pager("dedup"),
}
_ALERT_ADDRESSES = {"NotifyJira": "JIRA_API_LOOKUP", "NotifyOpsgenie": "OPSGENIE_API_LOOKUP"}
_OPSGENIE_PRIORITIES = {Severity.CRITICAL: 1, Severity.WARNING: 3, Severity.INFO: 5}
_TITLE_MARKUP_LENGTH = 4
"""What Apprise puts around a title that it joins to the body."""


def is_pager(plugin: Plugin) -> bool:
    """It keeps an incident for each key, so a message to it may hold only one."""
    return type(plugin).__name__ in _PAGERS


def is_webhook(plugin: Plugin) -> bool:
    return type(plugin).__name__ == "NotifyJSON"


def prepare(plugin: Plugin, message: Message, url: str) -> Json:
    """Sets the plugin's options for this message, and returns the arguments of Apprise's `notify`."""
    if is_pager(plugin):
        _set_incident(plugin, message.entries[0], url)
    elif is_webhook(plugin):
        status = "resolved" if message.is_resolved else "firing"
        alerts = [_fields(entry) for entry in message.entries]
        plugin.payload_extras = {
            "status": status,
            "severity": message.severity,
            "alerts": alerts,
        } | plugin.payload_extras
    title, body = _fitted(plugin, message)
    # Apprise would escape plain text for Markdown, links included. Ours has no markup, so it is Markdown as it is.
    body_format = "markdown" if plugin.resolve_format("text") == "markdown" else "text"
    return {"body": body, "title": title, "notify_type": message.tone, "body_format": body_format}


def _fitted(plugin: Plugin, message: Message) -> tuple[str, str]:
    title = message.title[: plugin.title_maxlen] if plugin.title_maxlen > 0 else message.title
    limit = plugin.body_maxlen
    if plugin.title_maxlen <= 0 or plugin.overflow_amalgamate_title:
        beside_title = limit - len(title) - _TITLE_MARKUP_LENGTH
        link = message.entries[0].link if len(message.entries) == 1 else message.inbox_link
        if len(link) < beside_title:
            limit = beside_title
        else:
            title = ""
    return title, message.body(min(limit, MAX_BODY_LENGTH))


def _fields(entry: Entry) -> Json:
    return {
        "key": entry.key,
        "status": entry.status,
        "kind": entry.kind,
        "severity": entry.severity,
        "text": entry.text,
        "url": entry.link or None,
        "session_ids": list(entry.session_ids),
        "call_id": entry.call_id or None,
    }


def _set_incident(plugin: Plugin, entry: Entry, url: str) -> None:
    name = type(plugin).__name__
    options = _PAGERS[name]
    setattr(plugin, options.key, entry.key)
    plugin.action = "map"  # A message of the type `success` resolves, and the others trigger.
    if options.details:
        session_id = entry.session_ids[0] if len(entry.session_ids) == 1 else ""
        details = {"kind": entry.kind, "severity": entry.severity, "session_id": session_id, "call_id": entry.call_id}
        given = getattr(plugin, options.details)
        setattr(plugin, options.details, {key: value for key, value in details.items() if value} | given)
    if hasattr(plugin, "click"):
        plugin.click = plugin.click or entry.link
    if name == "NotifySplunk" and not entry.is_resolved:
        plugin.action = "critical"  # Its INFO opens no incident, and its WARNING only if the account is set up so.
    if name in _ALERT_ADDRESSES:
        plugin.action = "new"  # Mapped, a test would be a note on no alert, and nothing would be sent.
        if "priority=" not in url.lower():
            plugin.priority = _OPSGENIE_PRIORITIES[entry.severity]
        if entry.is_resolved:
            plugin.send = partial(_close_by_alias, plugin)


def _close_by_alias(plugin: Plugin, body: str, **_: object) -> bool:
    """Apprise closes only alerts that the same plugin opened, and reports success for any other."""
    module = sys.modules[type(plugin).__module__]
    alerts = getattr(module, _ALERT_ADDRESSES[type(plugin).__name__])[plugin.region_name]
    payload, query = {"source": plugin.app_desc, "note": body}, {"identifierType": "alias"}
    is_taken, _request_id = plugin._fetch(module.requests.post, f"{alerts}/{plugin.alias}/close", payload, query)
    return bool(is_taken)
