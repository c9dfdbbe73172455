"""Changes the rules, the deadline and the pause. The follower applies what is recorded here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.utils import timezone

from dashboard.actions.decisions import MAX_REASON_LENGTH
from dashboard.actions.errors import Conflict, Invalid, NotFound, check_length
from dashboard.actions.permissions import Permission, require
from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.approvals import requests
from dashboard.store.audit import Actor
from dashboard.store.database.revisions import revising
from dashboard.store.database.transactions import announce, writing
from dashboard.store.models import PendingReview, Policy, ReviewCause, Rule, RuleAction, ToolRequest
from dashboard.trace.fields import Json, encode, storable

MAX_RULES = 200
MAX_FIELDS = 20
MAX_NAME_LENGTH = 200
MAX_GLOB_LENGTH = 2_000
MAX_DEADLINE_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Draft:
    """A rule as someone wrote it, not yet checked."""

    name: str = ""
    action: str = ""
    tool: str = ""
    agent: str = ""
    mcp_server: str = ""
    input: dict[str, str] = field(default_factory=dict)
    session_id: str = ""
    expires_at: datetime | None = None
    reason: str = ""

    def checked(self) -> Rule:
        """Validates the draft, and returns it as an unsaved rule."""
        if self.action not in RuleAction.values:
            raise Invalid('The action must be "allow", "deny" or "ask".')
        if not self.name.strip():
            raise Invalid("Give the rule a name. The audit credits its decisions to that name.")
        if not self.tool.strip():
            raise Invalid("Name a tool, or write * for any tool.")
        if any(condition.isspace() for condition in (self.agent, self.mcp_server, self.session_id)):
            raise Invalid("The agent, MCP server or session is only spaces. Leave it empty to mean any.")
        if len(self.input) > MAX_FIELDS:
            raise Invalid(f"The rule has {len(self.input):,} input conditions; the limit is {MAX_FIELDS}.")
        if not all(map(str.strip, self.input)):
            raise Invalid("Each input condition needs the name of a field.")
        if self.expires_at and self.expires_at <= timezone.now():
            raise Invalid("The end time has passed. Choose a later one, or none.")
        conditions = {
            _checked_text(name, "field's name").strip(): _checked_text(glob, "glob", MAX_GLOB_LENGTH)
            for name, glob in self.input.items()
        }
        if len(conditions) < len(self.input):
            raise Invalid("Two input conditions name the same field.")
        return Rule(
            name=_checked_text(self.name, "name").strip(),
            action=self.action,
            tool=_checked_text(self.tool, "tool").strip(),
            agent=_checked_text(self.agent, "agent").strip(),
            mcp_server=_checked_text(self.mcp_server, "MCP server").strip(),
            raw_input=encode(conditions),
            session_id=_checked_text(self.session_id, "session id").strip(),
            expires_at=self.expires_at,
            reason=_checked_text(self.reason, "reason", MAX_REASON_LENGTH).strip(),
        )


def terms(rule: Rule) -> Json:
    """The fields that a rule's author writes, for the audit and for telling whether an edit changed anything."""
    return {
        "name": rule.name,
        "action": rule.action,
        "tool": rule.tool,
        "agent": rule.agent,
        "mcp_server": rule.mcp_server,
        "input": rule.input,
        "session_id": rule.session_id,
        "expires_at": rule.expires_at and rule.expires_at.isoformat(),
        "reason": rule.reason,
    }


def create(actor: Actor, draft: Draft) -> Rule:
    require(actor, Permission.CHANGE_RULES)
    rule = draft.checked()
    with writing():
        _save(actor, "rule.created", rule)
        # Count after saving: the audit's lock is held by then, so no other rule can be added meanwhile.
        if Rule.objects.count() > MAX_RULES:
            raise Conflict(f"There are already {MAX_RULES} rules, which is the limit. Delete one first.")
    return rule


def change(actor: Actor, rule_id: int, version: int, draft: Draft) -> Rule:
    """`version` is the one that the actor was looking at."""
    require(actor, Permission.CHANGE_RULES)
    rule = draft.checked()
    with writing():
        before = _lock_rule(rule_id, version)
        if terms(rule) == terms(before):
            return before
        rule.pk, rule.version, rule.is_on = before.pk, before.version + 1, before.is_on
        _save(actor, "rule.changed", rule)
    return rule


def switch(actor: Actor, rule_id: int, version: int, is_on: bool) -> None:
    require(actor, Permission.CHANGE_RULES)
    with writing():
        rule = _lock_rule(rule_id, version)
        if rule.is_on != is_on:
            rule.is_on, rule.version = is_on, rule.version + 1
            _save(actor, "rule.changed", rule)


def delete(actor: Actor, rule_id: int, version: int | None = None) -> None:
    require(actor, Permission.CHANGE_RULES)
    with writing():
        rule = _lock_rule(rule_id, version)
        _record(actor, "rule.deleted", rule)
        rule.delete()


def suspend_allow_rules(cause: ReviewCause) -> list[str]:
    """Suspends them until an admin's review. Returns their names, for the caller's audit entry."""
    allowing = Rule.objects.filter(action=RuleAction.ALLOW)
    allowing.update(is_suspended=True)
    names = list(allowing.order_by("pk").values_list("name", flat=True))
    if names:
        PendingReview(cause).save()
    announce(bus.INBOX)
    return names


def pause(actor: Actor, is_paused: bool) -> None:
    require(actor, Permission.CHANGE_RULES)
    with locked_policy() as policy:
        if policy.is_paused != is_paused:
            policy.is_paused = is_paused
            _save_policy(actor, "rules.paused" if is_paused else "rules.resumed", policy)


def set_deadline(actor: Actor, seconds: int | None, reason: str) -> None:
    require(actor, Permission.CHANGE_RULES)
    if seconds is not None and not 1 <= seconds <= MAX_DEADLINE_SECONDS:
        raise Invalid("The deadline must be between 1 second and 30 days.")
    reason = _checked_text(reason, "reason", MAX_REASON_LENGTH).strip()
    with locked_policy() as policy:
        # Saving restarts every request's clock, so it happens only for a real change.
        if (policy.deadline_seconds, policy.deadline_reason) != (seconds, reason):
            policy.deadline_seconds, policy.deadline_reason = seconds, reason
            _save_policy(actor, "deadline.changed", policy, seconds=seconds, reason=reason)


def _checked_text(text: str, name: str, limit: int = MAX_NAME_LENGTH) -> str:
    check_length(text, name, limit)
    if storable(text) != text:
        raise Invalid(f"The {name} holds a NUL or half of a surrogate pair.")
    return text


def _lock_rule(rule_id: int, version: int | None) -> Rule:
    rule = Rule.objects.select_for_update().filter(pk=rule_id).first()
    if rule is None:
        raise NotFound("There is no such rule. It may have been deleted.")
    if version not in (None, rule.version):
        raise Conflict(f"{rule.changed_by} has changed this rule since you opened it, so your change was not made.")
    return rule


def _save(actor: Actor, action: str, rule: Rule) -> None:
    rule.changed_by = actor.name
    rule.save()
    _record(actor, action, rule)


def _record(actor: Actor, action: str, rule: Rule) -> None:
    audit.record(actor, action, rule={"id": rule.pk, "version": rule.version, "is_on": rule.is_on, **terms(rule)})
    announce(bus.INBOX)


@contextmanager
def locked_policy() -> Iterator[Policy]:
    with writing():
        yield Policy.objects.select_for_update().get_or_create(pk=1)[0]


def redraw_countdowns() -> None:
    """Marks the open requests as changed, so that their cards show the new time left."""
    waiting = ToolRequest.objects.open()
    with revising(set(waiting.values_list("session_id", flat=True))) as revisions:
        for request in waiting.filter(session_id__in=revisions).defer("raw_call"):
            requests.save(revisions[request.session_id], request)
    announce(bus.INBOX)


def _save_policy(actor: Actor, action: str, policy: Policy, **details: Any) -> None:
    policy.save()
    redraw_countdowns()  # Before the audit entry: locking in the other order could deadlock.
    audit.record(actor, action, **details)
