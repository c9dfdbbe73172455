"""Which destinations hear of a waiting call: its groups' own first, and the general ones if it waits too long."""

from collections.abc import Collection
from datetime import timedelta
from functools import cached_property

from django.conf import settings
from django.utils import timezone

from dashboard.rules.requirements import Requirement
from dashboard.rules.ruleset import RuleSet
from dashboard.store.models import ToolRequest


class Routing:
    """For one pass. It reads nothing unless a group has a destination."""

    def __init__(self, working_groups: Collection[str]) -> None:
        self._working_groups = {group.casefold() for group in working_groups}
        self._unmet_by_request: dict[int, list[Requirement]] = {}

    def is_for(self, group: str, request: ToolRequest) -> bool:
        """An empty `group` stands for the general destinations."""
        if group:
            return any(each.rule.group.casefold() == group.casefold() for each in self._unmet(request))
        overdue = timezone.now() - timedelta(seconds=settings.THREADBOARD_NOTIFY_ESCALATE_AFTER)
        if not self._working_groups or (request.due_at or overdue) <= overdue:
            return True
        unmet = self._unmet(request)
        return not unmet or any(
            each.rule.group.casefold() not in self._working_groups or each.is_unreachable for each in unmet
        )

    def _unmet(self, request: ToolRequest) -> list[Requirement]:
        if request.pk not in self._unmet_by_request:
            self._unmet_by_request[request.pk] = [each for each in self._rules.requirements(request) if each.missing]
        return self._unmet_by_request[request.pk]

    @cached_property
    def _rules(self) -> RuleSet:
        return RuleSet.in_force()
