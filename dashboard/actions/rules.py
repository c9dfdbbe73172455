"""Changes the rules, the deadline and the pause. The follower applies what is recorded here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from django.db.models import Q
from django.utils import timezone

from dashboard.actions.decisions import MAX_REASON_LENGTH
from dashboard.actions.errors import Conflict, Invalid, NotFound, check_length
from dashboard.actions.permissions import Permission, may, require
from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.approvals import requests
from dashboard.store.audit import Actor
from dashboard.store.database.transactions import announce, writing
from dashboard.store.models import Group, PendingReview, Policy, ReviewCause, Rule, RuleAction, Session, ToolRequest
from dashboard.trace.fields import Json, encode, storable
from dashboard.trace.status import State, Status
from dashboard.trace.text.newlines import crlf_to_lf

MAX_RULES = 200
MAX_FIELDS = 20
MAX_METADATA_KEYS = 16
MAX_NAME_LENGTH = 200
MAX_GLOB_LENGTH = 2_000
MAX_APPROVALS = 10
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
    environment: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    group: str = ""
    approvals: int = 1

    @classmethod
    def of(cls, rule: Rule) -> "Draft":
        return cls(**{each.name: getattr(rule, each.name) for each in fields(cls)})

    def checked(self) -> Rule:
        """Validates a rule from a form, JSON or a file, and returns it unsaved."""
        if self.action not in RuleAction.values:
            raise Invalid('The action must be "allow", "deny" or "ask".')
        if not self.name.strip():
            raise Invalid("Give the rule a name. The audit credits its decisions to that name.")
        if not self.tool.strip():
            raise Invalid("Name a tool, or write * for any tool.")
        if any(condition.isspace() for condition in (self.agent, self.mcp_server, self.environment, self.session_id)):
            raise Invalid("The agent, MCP server, environment or session is only spaces. Leave it empty to mean any.")
        if len(self.input) > MAX_FIELDS:
            raise Invalid(f"The rule has {len(self.input):,} input conditions; the limit is {MAX_FIELDS}.")
        if not all(map(str.strip, self.input)):
            raise Invalid("Each input condition needs the name of a field.")
        if self.expires_at and self.expires_at <= timezone.now():
            raise Invalid("The end time has passed. Choose a later one, or none.")
        conditions = {
            _checked_text(name.strip(), "field's name"): _checked_text(glob, "glob", MAX_GLOB_LENGTH)
            for name, glob in self.input.items()
        }
        if len(conditions) < len(self.input):
            raise Invalid("Two input conditions name the same field.")
        if not 1 <= self.approvals <= MAX_APPROVALS:
            raise Invalid(f"The number of approvals must be from 1 to {MAX_APPROVALS}.")
        if (self.group or self.approvals > 1) and self.action != RuleAction.ASK:
            raise Invalid("Only an ask rule can name a group, or need several approvals.")
        return Rule(
            name=_checked_text(self.name.strip(), "name"),
            action=self.action,
            tool=_checked_text(self.tool.strip(), "tool"),
            agent=_checked_text(self.agent.strip(), "agent"),
            mcp_server=_checked_text(self.mcp_server.strip(), "MCP server"),
            raw_input=encode(conditions),
            session_id=_checked_text(self.session_id.strip(), "session id"),
            expires_at=self.expires_at,
            reason=_checked_text(self.reason.strip(), "reason", MAX_REASON_LENGTH),
            environment=_checked_text(self.environment.strip(), "environment", MAX_GLOB_LENGTH),
            raw_metadata=encode(self._checked_metadata()),
            group=self._checked_group(),
            approvals=self.approvals,
        )

    def _checked_group(self) -> str:
        name = _checked_text(self.group.strip(), "group")
        if self.group and not Group.objects.filter(name=name).exists():
            raise Invalid(f"There is no group named {name!r}. Add it first, under People.")
        return name

    def _checked_metadata(self) -> dict[str, str]:
        """Stripped, since a stray space would switch a deny rule off."""
        if (count := len(self.metadata)) > MAX_METADATA_KEYS:
            raise Invalid(f"The rule has {count:,} metadata conditions; the limit is {MAX_METADATA_KEYS}.")
        conditions = {
            _checked_text(key.strip(), "metadata key"): _checked_text(glob.strip(), "glob", MAX_GLOB_LENGTH)
            for key, glob in self.metadata.items()
        }
        if not all(key and glob for key, glob in conditions.items()):
            raise Invalid("Each metadata condition needs a key and a glob. Write * for any value.")
        if len(conditions) < count:
            raise Invalid("Two metadata conditions name the same key.")
        return conditions


@dataclass(frozen=True)
class Change:
    """An added rule has no `before`, and a removed one no `after`."""

    before: Rule | None
    after: Draft | None
    is_on: bool = True


def terms(rule: Rule) -> Json:
    """The fields that a rule's author writes, for the audit and for telling whether an edit changed anything."""
    values = vars(Draft.of(rule)) | {"expires_at": rule.expires_at and rule.expires_at.isoformat()}
    if not rule.has_requirement:
        del values["group"], values["approvals"]
    return values


def permission_for(rule: Rule | Draft) -> Permission:
    """What it takes to create or delete the rule. An approver could approve each of a session's calls anyway."""
    allows_for_session = rule.action == RuleAction.ALLOW and rule.session_id
    return Permission.CHANGE_SESSION_RULES if allows_for_session else Permission.CHANGE_RULES


def create(actor: Actor, draft: Draft) -> Rule:
    require(actor, permission_for(draft))
    rule = draft.checked()
    if not may(actor, Permission.CHANGE_RULES) and not Session.objects.filter(pk=rule.session_id).exists():
        raise NotFound("There is no such session.")
    with changing_rules():
        _delete_rules_of_ended_sessions()
        _save(actor, "rule.created", rule)
        _check_count(rule)
    return rule


def change(actor: Actor, rule_id: int, version: int | None, draft: Draft) -> Rule:
    """`version` is the one that the actor was looking at."""
    require(actor, Permission.CHANGE_RULES)
    rule = draft.checked()
    with changing_rules():
        before = _lock_rule(rule_id, version)
        if terms(rule) == terms(before):
            return before
        rule.pk, rule.version, rule.is_on = before.pk, before.version + 1, before.is_on
        _save(actor, "rule.changed", rule)
        _check_count(rule)
    return rule


def switch(actor: Actor, rule_id: int, version: int, is_on: bool) -> None:
    require(actor, Permission.CHANGE_RULES)
    with changing_rules():
        rule = _lock_rule(rule_id, version)
        if rule.is_on != is_on:
            rule.is_on, rule.version = is_on, rule.version + 1
            _save(actor, "rule.changed", rule)


def delete(actor: Actor, rule_id: int, version: int | None = None) -> None:
    require(actor, Permission.CHANGE_SESSION_RULES)
    with changing_rules():
        rule = _lock_rule(rule_id, version)
        require(actor, permission_for(rule))
        _delete(actor, rule)


def change_all(actor: Actor, seen: Sequence[Rule], changes: Sequence[Change]) -> None:
    """Makes every change or none. `seen` is all the rules, as they were when the changes were worked out."""
    require(actor, Permission.CHANGE_RULES)
    with changing_rules():
        locked = Rule.objects.select_for_update().in_bulk()  # Before the audit's lock, as in a single edit.
        with audit.exclusively():
            if dict(Rule.objects.values_list("pk", "version")) != {rule.pk: rule.version for rule in seen}:
                raise Conflict("Someone changed the rules just now. Try again.")
            for each in changes:
                before = each.before and locked[each.before.pk]
                if each.after:
                    rule = before if before and Draft.of(before) == each.after else each.after.checked()
                    rule.is_on = each.is_on
                    if before:
                        rule.pk, rule.version = before.pk, before.version + 1
                    _save(actor, "rule.changed" if before else "rule.created", rule)
                elif before:
                    _delete(actor, before)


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
    text = crlf_to_lf(text)
    check_length(text, name, limit)
    if storable(text) != text:
        raise Invalid(f"The {name} holds a NUL or half of a surrogate pair.")
    return text


@contextmanager
def changing_rules() -> Iterator[None]:
    """A write transaction after which open cards show what the rules now say."""
    with writing():
        redraw_cards()  # Before any audit entry: locking in the other order could deadlock.
        yield


def _check_count(rule: Rule) -> None:
    """Call after saving, which takes the audit's lock. Each session's rules count apart, and crowd out no others."""
    if Rule.objects.filter(session_id=rule.session_id).count() > MAX_RULES:
        raise Conflict(f"There are already {MAX_RULES} rules, which is the limit. Delete one first.")


def _delete_rules_of_ended_sessions() -> None:
    ended = Session.objects.filter(Q(status=Status.TERMINATED) | Q(state__in=(State.ARCHIVED, State.DELETED)))
    for rule in Rule.objects.select_for_update().filter(action=RuleAction.ALLOW, session_id__in=ended.values("pk")):
        _delete(audit.SYSTEM, rule)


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


def _delete(actor: Actor, rule: Rule) -> None:
    _record(actor, "rule.deleted", rule)
    rule.delete()


def _record(actor: Actor, action: str, rule: Rule) -> None:
    audit.record(actor, action, rule={"id": rule.pk, "version": rule.version, "is_on": rule.is_on, **terms(rule)})


@contextmanager
def locked_policy() -> Iterator[Policy]:
    with writing():
        yield Policy.objects.select_for_update().get_or_create(pk=1)[0]


def redraw_cards() -> None:
    """So that they show what the rules now say, and the time left."""
    requests.redraw(set(ToolRequest.objects.open().values_list("session_id", flat=True)))
    announce(bus.INBOX)


def _save_policy(actor: Actor, action: str, policy: Policy, **details: Any) -> None:
    policy.save()
    redraw_cards()  # Before the audit entry: locking in the other order could deadlock.
    audit.record(actor, action, **details)
