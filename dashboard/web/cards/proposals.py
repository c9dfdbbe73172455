"""A custom tool's result that waits for more approvals. A card's forms name the one that it showed."""

import re
from dataclasses import dataclass

from django.utils.crypto import salted_hmac

from dashboard.actions.decisions import AlreadyDecided
from dashboard.actions.errors import Conflict, Invalid
from dashboard.rules.ruleset import RuleSet
from dashboard.store.models import RequestState, ToolRequest
from dashboard.trace.requests import Kind

_MASK = re.compile(r"⟦[A-Za-z ]{1,30}⟧")


@dataclass(frozen=True)
class Proposal:
    by: str
    text: str

    @classmethod
    def of(cls, request: ToolRequest) -> "Proposal | None":
        if request.kind != Kind.RESULT or not (approvals := request.approvals):
            return None
        return cls(approvals[0].name, approvals[0].text)

    @property
    def digest(self) -> str:
        """Keyed, so that a masked credential cannot be guessed from it."""
        return salted_hmac(__name__, self.text, algorithm="sha256").hexdigest()


def text_to_approve(request: ToolRequest, seen: str) -> str:
    if (proposal := Proposal.of(request)) and proposal.digest == seen:
        return proposal.text
    if request.state != RequestState.PENDING:
        raise AlreadyDecided(request)
    raise Conflict("The proposed result has changed. Read it before you approve." if proposal else "It was withdrawn.")


def check_typed_result(request: ToolRequest, typed: str, seen: str) -> None:
    """Refuses a result that would replace an unseen proposal, or that was copied from a masked one."""
    proposal = Proposal.of(request)
    if request.state != RequestState.PENDING or (proposal and proposal.text == typed):
        return
    if proposal and proposal.digest != seen:
        raise Conflict(f"{proposal.by} has proposed another result. Read it before you replace it.")
    if _MASK.search(typed) and (proposal or RuleSet.in_force().requirements(request)):
        raise Invalid("This result has a mask. Type the credential in the mask's place.")
