"""A custom tool's result that waits for more approvals. Its form shows it with credentials masked."""

import re

from dashboard.actions.errors import Invalid
from dashboard.rules.ruleset import RuleSet
from dashboard.store.models import ToolRequest
from dashboard.trace.requests import Kind
from dashboard.trace.secrets import mask

_MASK = re.compile(r"⟦[A-Za-z ]{1,30}⟧")


def meant_result(session_id: str, call_id: str, typed: str) -> str:
    """The exact text of the proposed result, if the form came back as it was shown."""
    if not _MASK.search(typed):
        return typed
    request = ToolRequest.objects.filter(session=session_id, call_id=call_id, kind=Kind.RESULT).first()
    if not request or not (request.approvals or RuleSet.in_force().requirements(request)):
        return typed
    if request.approvals and mask(proposed := request.approvals[-1].text) == typed.replace("\r\n", "\n"):
        return proposed
    raise Invalid("This is not the proposed result, and it has a mask. Type the credential in the mask's place.")
