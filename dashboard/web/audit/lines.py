"""An audit entry as one line: what happened, who did it, and what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils.safestring import SafeString
from django.utils.text import get_text_list

from dashboard.runtime.grouping import group_by
from dashboard.store.audit import queries
from dashboard.store.models import AuditEntry, RequestState, Session, ToolRequest
from dashboard.trace.fields import encode, label, mapping, text_of
from dashboard.web.cards.outcomes import DECISION_NAMES, WORDS_AND_TONES, outcome_of
from dashboard.web.text.escaping import Field, fields_of
from dashboard.web.text.tool_input import display_input

MAX_SIZE_IN_LIST = 2_000

RESULTS = {result: words for result, (words, _) in WORDS_AND_TONES.items()}
ACTOR_TYPES = {
    "user": "A person",
    "rule": "A rule",
    "deadline": "The deadline",
    "outside": "Outside Threadboard",
    "system": "Threadboard",
}

_TITLES = {
    "request.decided": "Decision recorded",
    "request.closed": "Closed without an answer",
    "request.ran": "Tool ran",
    "request.undelivered": "Decision not delivered",
    "request.reopened": "Still waiting after all",
    "request.withdrawn": "Decision withdrawn",
    "request.approval_added": "Approval added",
    "request.held": "Call held",
    "request.released": "Hold released",
    "audit.redacted": "Credential erased from earlier entries",
    "secret.revealed": "Credential revealed",
    "backup.restored": "Restored backup detected",
    "review.finished": "Rules, tokens and people reviewed",
    "attention.acknowledged": "Acknowledged",
    "attention.snoozed": "Snoozed",
    "person.groups_changed": "Groups changed",
    "person.joined": "First single sign-on",
    "sign_in_link.created": "Sign-in link created",
    "sign_in_link.used": "Sign-in link used",
    "person.role_changed": "Role changed",
    "action.done": "Accepted by the API",
    "action.failed": "Refused or unconfirmed by the API",
}
_ATTEMPTS = {
    "agent.created": "create an agent",
    "environment.created": "create an environment",
    "session.started": "start a session",
    "session.messaged": "send a message",
    "session.interrupted": "interrupt",
    "session.budget_changed": "change the budget",
    "session.budget_removed": "remove the budget",
    "session.archived": "archive the session",
    "thread.archived": "archive a thread",
}
_TONES = {result: tone for result, (_, tone) in WORDS_AND_TONES.items()}
_FAILURES = ("request.undelivered", "action.failed")
_FAILED_OUTCOMES = {"refused": "failed", "unknown": "has an unknown outcome"}
_RUNS = {"ok": "the tool ran", "error": "the tool ran and failed"}
_MAX_FACT_LENGTH = 60
# Details of a request that have their own place in the line, and so are not listed again.
_SHOWN = {"agent", "tool", "mcp_server", "input", "result", "reason", "waited_seconds", "ran", "closure", "problem"}


def title_of(action: str) -> str:
    """Actions are named `thing.verb`, so one that is not listed still reads well."""
    return _TITLES.get(action) or action.replace(".", " ").replace("_", " ").capitalize()


@dataclass(frozen=True)
class Line:
    entry: AuditEntry
    session: Session | None
    """None if the entry is about no session, or has outlived it."""
    is_own_page: bool = False
    """On its own page, an entry of any size is shown whole."""
    entries_of_call: Sequence[AuditEntry] = ()
    """Oldest first, with this one."""

    @property
    def steps(self) -> list["Line"]:
        return [Line(entry, self.session) for entry in self.entries_of_call]

    @property
    def can_make_rule(self) -> bool:
        return self.is_request and self.session is not None and self._label("result") in ("allow", "deny")

    @property
    def is_request(self) -> bool:
        return self.entry.action.startswith("request.")

    @property
    def is_too_large(self) -> bool:
        return not self.is_own_page and len(self.entry.raw_details) > MAX_SIZE_IN_LIST

    @property
    def headline(self) -> str:
        entry, result = self.entry, self._label("result")
        if entry.action == "request.answered":
            return f"{RESULTS.get(result, 'Answered')} {self._by}"
        if entry.action == "request.decided":
            return f"{DECISION_NAMES.get(result, 'Decision')} {self._by} recorded"
        if entry.action == "request.withdrawn":
            return f"{DECISION_NAMES.get(result, 'Decision')} withdrawn {self._by}"
        if entry.action in ("request.held", "request.released", "request.approval_added"):
            return f"{title_of(entry.action)} {self._by}"
        if entry.action in _ATTEMPTS:
            return f"{entry.actor_name} asked to {_ATTEMPTS[entry.action]}"
        if entry.action in ("action.done", "action.failed"):
            attempt = _ATTEMPTS.get(self._label("of"), "make a change")
            failure = _FAILED_OUTCOMES.get(self._label("outcome"), "was refused or not confirmed")
            outcome = "was accepted" if entry.action == "action.done" else failure
            return f"Request by {entry.actor_name} to {attempt} {outcome}"
        return title_of(entry.action) if self.is_request else f"{title_of(entry.action)} {self._by}"

    @property
    def tone(self) -> str:
        if self.entry.action == "request.answered":
            return _TONES.get(self._label("result"), "quiet")
        if self.entry.action in _FAILURES:
            return "bad"
        return "quiet" if self.is_request else "busy"

    @property
    def tool(self) -> str:
        return " / ".join(filter(None, (self._label("mcp_server"), self._label("tool"))))

    @property
    def agent(self) -> str:
        return self._label("agent")

    @property
    def waited(self) -> float | None:
        seconds = self.entry.details.get("waited_seconds")
        return seconds if isinstance(seconds, int | float) else None

    @property
    def run(self) -> str:
        runs = (label(entry.details.get("ran")) for entry in self.entries_of_call)
        ran, result = _RUNS.get(next(filter(None, runs), ""), ""), self._label("result")
        if self.entry.action == "request.ran":
            return "it failed" if self._label("ran") == "error" else ""
        if self.entry.action != "request.answered":
            return ""
        return {"allow": ran or "no result seen", "deny": "the tool did not run"}.get(result, "")

    @property
    def reason(self) -> str:
        details = self.entry.details
        if closure := self._label("closure"):
            return outcome_of(ToolRequest(state=RequestState.CLOSED, closure=closure)).detail
        reason = text_of(details.get("reason") or details.get("problem"))
        is_cut = not self.is_own_page and len(reason) > MAX_SIZE_IN_LIST
        return f"{reason[:MAX_SIZE_IN_LIST]}…" if is_cut else reason

    @property
    def input(self) -> SafeString | None:
        value = self.entry.details.get("input")
        return display_input(self._label("tool"), value) if self.is_request and value not in (None, {}) else None

    @property
    def facts(self) -> dict[str, str]:
        """The details that are short enough to show inline."""
        texts = {
            name: value if isinstance(value, str) else encode(value) for name, value in self._other_details.items()
        }
        return {
            name.replace("_", " "): text
            for name, text in texts.items()
            if len(text) <= _MAX_FACT_LENGTH and "\n" not in text
        }

    @property
    def fields(self) -> list[Field]:
        facts = self.facts
        return fields_of(
            {name: value for name, value in self._other_details.items() if name.replace("_", " ") not in facts}
        )

    @cached_property
    def _other_details(self) -> dict[str, Any]:
        thing = self.entry.action.partition(".")[0]
        shown = {"request": _SHOWN, "action": {"of", "problem", "outcome"}}.get(thing, set())
        details = dict(self.entry.details)
        if mapping(details.get(thing)):  # Such as the whole rule, in `rule.changed`.
            details = details.pop(thing) | details
        return {name: value for name, value in details.items() if name not in shown and value not in (None, "", [], {})}

    @property
    def _by(self) -> str:
        name = self.entry.actor_name
        if self.entry.action == "request.answered":
            name = get_text_list(self.entry.details.get("approved_by") or [name], "and")
        return {"outside": name, "rule": f"by the rule “{name}”"}.get(self.entry.actor_type, f"by {name}")

    def _label(self, name: str) -> str:
        return label(self.entry.details.get(name))


def lines_of(entries: list[AuditEntry], *, is_own_page: bool = False) -> list[Line]:
    """Makes two queries, however many entries there are."""
    sessions = Session.objects.defer("raw").in_bulk({entry.session_id for entry in entries})
    of_call = group_by(queries.of_same_calls(entries).order_by("number"), lambda each: (each.session_id, each.call_id))
    return [
        Line(entry, sessions.get(entry.session_id), is_own_page, of_call[entry.session_id, entry.call_id])
        for entry in entries
    ]
