"""Who must approve a call, and how far they have got."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.text import get_text_list

from dashboard.store.models import Rule
from dashboard.store.models.requests import Approval


@dataclass(frozen=True)
class Requirement:
    """What one ask rule demands of a call."""

    rule: Rule
    eligible: dict[int, str]
    """The people whose approval counts now: their keys and names."""
    approvals: Sequence[Approval]
    """All of the call's, also those that do not count here."""

    @property
    def approved_by(self) -> list[str]:
        return [self.eligible[each.user_id] for each in self.approvals if each.user_id in self.eligible]

    @property
    def missing(self) -> int:
        return max(0, self.rule.approvals - len(self.approved_by))

    @property
    def can_approve(self) -> list[str]:
        """Those whose approval would bring it closer to being met."""
        approved = {each.user_id for each in self.approvals}
        return [name for pk, name in self.eligible.items() if pk not in approved] if self.missing else []

    @property
    def is_unreachable(self) -> bool:
        return len(self.can_approve) < self.missing


def can_advance(name: str, requirements: Sequence[Requirement]) -> bool:
    """Whether this person's approval would send the call, or bring that closer."""
    if any(each.missing for each in requirements):
        return any(name in each.can_approve for each in requirements)
    return not requirements or any(name in each.eligible.values() for each in requirements)


def who_may_approve(requirements: Sequence[Requirement]) -> str:
    groups = dict.fromkeys(f"“{each.rule.group}”" for each in requirements if each.rule.group)
    return f"members of {get_text_list(list(groups), 'or')}" if groups else "approvers and admins"
