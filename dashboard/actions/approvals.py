"""Counts the approvals of a call that an ask rule reserves for a group, or for several people."""

from dashboard.actions.errors import Conflict, Forbidden
from dashboard.rules.requirements import Requirement, who_may_approve
from dashboard.rules.ruleset import RuleSet
from dashboard.store.audit import Actor
from dashboard.store.models import ToolRequest
from dashboard.store.models.requests import Approval


class AlreadyApproved(Conflict):
    def __init__(self) -> None:
        super().__init__("You have already approved this call. It waits for someone else.")


def count(actor: Actor, request: ToolRequest, text: str) -> list[Requirement]:
    """Adds the actor's approval to the unsaved request, and returns the requirements with it counted.

    Call it with the session's lock and the audit's, under which no rule, group or person can change.
    `text` is a custom tool's result. Approvals of another result do not carry over to it.
    """
    rules = RuleSet.in_force()
    if not (requirements := rules.requirements(request)):
        request.approvals = []
        return []
    if actor.type != "user":
        raise Conflict("A rule says that people must approve this call.")
    eligible = {name: pk for each in requirements for pk, name in each.eligible.items()}
    if actor.name not in eligible:
        raise Forbidden(f"Only {who_may_approve(requirements)} can approve this call. You can still deny it.")
    valid = [each for each in request.approvals if each.text == text and each.user_id in eligible.values()]
    is_repeat = any(each.user_id == eligible[actor.name] for each in valid)
    request.approvals = valid if is_repeat else [*valid, Approval(eligible[actor.name], actor.name, text)]
    requirements = rules.requirements(request)
    # A repeat may send the call: its rule can have been eased, or its delivery can have failed.
    if is_repeat and any(each.missing for each in requirements):
        raise AlreadyApproved
    return requirements
