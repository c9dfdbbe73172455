"""What the forms of the rules pages hold, as typed, so that a refusal can show it again."""

import hashlib
import re
from dataclasses import dataclass
from itertools import zip_longest
from typing import ClassVar, Self

from django.http import QueryDict

from dashboard.actions import rules
from dashboard.actions.errors import Invalid
from dashboard.store.models import Policy, Rule, RuleAction
from dashboard.trace.fields import encode, moment, storable

_TEXTS = ("name", "action", "tool", "agent", "mcp_server", "session_id", "reason")
_UTC = "+00:00"


@dataclass(frozen=True)
class RuleForm:
    texts: dict[str, str]
    conditions: list[tuple[str, str]]
    until: str
    offset: str
    """From UTC, of `until`. The page's script turns both to the viewer's local time."""

    @classmethod
    def of(cls, rule: Rule | rules.Draft) -> Self:
        until = rule.expires_at.strftime("%Y-%m-%dT%H:%M") if rule.expires_at else ""
        return cls({name: getattr(rule, name) for name in _TEXTS}, list(rule.input.items()), until, _UTC)

    @classmethod
    def posted(cls, data: QueryDict) -> Self:
        pairs = zip_longest(data.getlist("field"), data.getlist("glob"), fillvalue="")
        return cls(
            {name: _typed(data.get(name, "")) for name in _TEXTS},
            [(_typed(field), _typed(glob)) for field, glob in pairs if field or glob],
            _typed(data.get("until", "")),
            _typed(data.get("offset", _UTC)),
        )

    @property
    def rows(self) -> list[tuple[str, str]]:
        """With an empty one to type in."""
        return [*self.conditions, ("", "")]

    def draft(self) -> rules.Draft:
        conditions = dict(self.conditions)
        if len(conditions) < len(self.conditions):
            raise Invalid("A field can have only one glob. For either of two, make two rules.")
        expires_at = moment(self.until + self.offset) if self.until else None
        if self.until and not expires_at:
            raise Invalid("The end time needs a date and a time.")
        texts = self.texts if self.texts["action"] == RuleAction.DENY else self.texts | {"reason": ""}
        return rules.Draft(**texts, input=conditions, expires_at=expires_at)


@dataclass(frozen=True)
class DeadlineForm:
    UNITS: ClassVar = {"seconds": 1, "minutes": 60, "hours": 3600}

    amount: str
    unit: str
    reason: str

    @classmethod
    def of(cls, policy: Policy) -> Self:
        if not (seconds := policy.deadline_seconds):
            return cls("", "minutes", policy.deadline_reason)
        unit = [unit for unit, length in cls.UNITS.items() if seconds % length == 0][-1]
        return cls(str(seconds // cls.UNITS[unit]), unit, policy.deadline_reason)

    @classmethod
    def posted(cls, data: QueryDict) -> Self:
        return cls(_typed(data.get("amount", "")).strip(), data.get("unit", ""), _typed(data.get("reason", "")))

    def seconds(self) -> int | None:
        if not self.amount:
            return None
        if not re.fullmatch("[0-9]{1,12}", self.amount) or self.unit not in self.UNITS:
            raise Invalid("The deadline must be a whole number of seconds, minutes or hours, or empty for none.")
        return int(self.amount) * self.UNITS[self.unit]


def fingerprint(rule: Rule) -> str:
    """A form carries that of the rule whose backtest it showed."""
    return hashlib.sha256(encode(rules.terms(rule)).encode()).hexdigest()


def _typed(text: str) -> str:
    return storable(text.replace("\r\n", "\n"))  # Browsers send every line break of a form this way.
