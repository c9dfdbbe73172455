"""A tool request as people see it: who asks, the whole input, and the buttons or the outcome."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, wraps
from typing import TypeVar

from django.db import DatabaseError, InterfaceError
from django.forms import Form
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from dashboard.rules.judging import Judgement, Verdict, shell_field
from dashboard.rules.requirements import Requirement
from dashboard.runtime.masks import masked
from dashboard.store.approvals.precedents import Precedent
from dashboard.store.long_json import with_long
from dashboard.store.models import RequestState, Session, ToolRequest
from dashboard.store.sessions.context import SessionContext
from dashboard.store.sessions.listing import by_id
from dashboard.trace.fields import label, text_of
from dashboard.trace.requests import Kind
from dashboard.trace.secrets import mask
from dashboard.trace.secrets.commands import may_run
from dashboard.web.cards.chain import Step, reason_for_asking, steps_of
from dashboard.web.cards.context import CardContext
from dashboard.web.cards.files import NamedFile
from dashboard.web.cards.marks import Explanation, explanations_of, marks_of, moved_marks
from dashboard.web.cards.outcomes import Outcome, outcome_of
from dashboard.web.cards.proposals import Proposal
from dashboard.web.common.addresses import path_of, with_query
from dashboard.web.common.participants import Participants, Speaker, participants_of
from dashboard.web.live import swaps
from dashboard.web.secrets.drawing import exact
from dashboard.web.text.escaping import reveal_name
from dashboard.web.text.tool_input import display_input

logger = logging.getLogger(__name__)

T = TypeVar("T")

MAX_SIZE_IN_LIST = 100_000
MAX_RESULT_IN_LIST = 2_000

_FROZEN = Explanation(Verdict.PERSON, "A freeze suspends the allow rules for this session.", [])

# Text is escaped, so only `text.escaping` can have written these.
_MARKED_CHARACTER = re.compile(r'<mark class="unseen">U')
_MARKED_BLANKS = re.compile(r'<mark class="unseen">\d')


@dataclass(frozen=True)
class EarlierDenial:
    """The latest denial of the same call, and how many there were."""

    request: ToolRequest
    asker: Speaker
    count: int

    @property
    def words(self) -> str:
        return outcome_of(self.request).words


def _none_on_error(part: Callable[["Card"], T]) -> Callable[["Card"], T | None]:
    """For the parts that interpret an agent's data. One odd call must not hide all other cards of the page."""

    @wraps(part)
    def guarded(card: "Card") -> T | None:
        try:
            return part(card)
        except (DatabaseError, InterfaceError):
            raise
        except Exception:
            logger.exception("Cannot render a part of the call %s", card.request.call_id)
            return None

    return guarded


@dataclass(frozen=True)
class Card:
    request: ToolRequest
    participants: Participants
    context: CardContext
    may_decide: bool
    """What the viewer's role allows."""
    alone: bool = False
    """It is on its own page, where an input of any size is shown."""
    in_inbox: bool = False
    form: Form | None = None
    """The form that this viewer has just sent from the card."""

    @classmethod
    def of(cls, request: ToolRequest, participants: Participants, can_decide: bool) -> "Card":
        """A card for a transcript."""
        return cls(request, participants, CardContext.for_transcript(participants.session), can_decide)

    def opened(self) -> "Card":
        """A copy that reads the request's long JSON, so that a list of cards holds only one such at a time."""
        return replace(self, request=with_long(self.request))

    @property
    def session(self) -> Session:
        return self.participants.session

    @property
    def session_context(self) -> SessionContext | None:
        return self.context.session_contexts.get(self.session.id)

    @property
    def speaker(self) -> Speaker:
        return self.participants.speaker(self.request.thread_id, self.request.agent_name)

    @property
    def can_decide(self) -> bool:
        return self.may_decide and not self.session.imported

    @property
    def key(self) -> int:
        return self.request.pk

    @cached_property
    def id(self) -> str:
        """Of its element. The ids of its parts begin with it."""
        return f"card-{self.key}"

    @cached_property
    def session_url(self) -> str:
        return path_of("session", self.session.id)

    @cached_property
    def url(self) -> str:
        return path_of("request", self.session.id, self.request.call_id)

    @property
    def rule_url(self) -> str:
        return with_query("new_rule", {"session": self.session.id, "call": self.request.call_id})

    @property
    def server(self) -> str:
        return label(self.request.call.get("mcp_server_name"))

    @property
    def wants_result(self) -> bool:
        return self.request.kind == Kind.RESULT

    @cached_property
    def is_pending(self) -> bool:
        return self.request.state == RequestState.PENDING

    @property
    def size(self) -> int:
        return len(self.request.raw_call)

    @property
    def is_too_large(self) -> bool:
        return not self.alone and self.size > MAX_SIZE_IN_LIST

    @cached_property
    def shows_input(self) -> bool:
        """Nobody may approve what the card does not show."""
        is_whole = not (self.request.input_omitted or self.request.hides_purged_text)
        return is_whole and not self.is_too_large and self.input_html is not None

    @property
    def can_decide_in_bulk(self) -> bool:
        return self.is_pending and self.shows_input and not self.wants_result and not self.request.is_held

    @cached_property
    @_none_on_error
    def input_html(self) -> SafeString:
        """Empty if the call has no input."""
        given = self.request.call.get("input", {})
        if given == {}:
            return SafeString()
        unmasked = may_run(given) if self.can_decide and self.is_pending else set()
        shown = masked(self.request.call, f"r{self.key}", but=unmasked)["input"]
        field = shell_field(given)
        marks = {field: moved_marks(self.marks, given[field], shown[field])} if self.marks else {}
        return exact(display_input(self.request.tool_name, shown, marks=marks))

    @property
    def hidden_text_warnings(self) -> list[str]:
        """The kinds of invisible text that the call contains."""
        shown = reveal_name(self.request.tool_name + self.server) + ((self.shows_input and self.input_html) or "")
        kinds = {"invisible or direction-changing characters": _MARKED_CHARACTER, "long blank runs": _MARKED_BLANKS}
        return [kind for kind, mark in kinds.items() if mark.search(shown)]

    @property
    @_none_on_error
    def steps(self) -> list[Step]:
        chain = self.context.chain(self.request)
        return [] if chain is None else steps_of(self.request, chain, self.participants)

    @cached_property
    @_none_on_error
    def reason_for_asking(self) -> str:
        return reason_for_asking(self.request)

    @cached_property
    @_none_on_error
    def earlier_denial(self) -> EarlierDenial | None:
        if denials := self.context.earlier_denials(self.request):
            last = denials[-1]
            return EarlierDenial(last, self.participants.speaker(last.thread_id, last.agent_name), len(denials))
        return None

    @cached_property
    @_none_on_error
    def judgement(self) -> Judgement | None:
        """None unless the call waits for approval."""
        return self.context.rules.judge(self.request) if self.is_pending and not self.wants_result else None

    @cached_property
    @_none_on_error
    def requirements(self) -> list[Requirement]:
        is_waiting = self.is_pending and not self.session.imported
        return self.context.rules.requirements(self.request) if is_waiting else []

    @property
    def missing_approvals(self) -> int:
        """The fewest that it still needs."""
        return max((each.missing for each in self.requirements or ()), default=0)

    @cached_property
    @_none_on_error
    def marks(self) -> list[tuple[int, str]]:
        return marks_of(self.judgement) if self.judgement else []

    @property
    @_none_on_error
    def explanations(self) -> list[Explanation]:
        if not self.judgement:
            return []
        return [*explanations_of(self.judgement), *([_FROZEN] if self.context.rules.is_frozen(self.request) else [])]

    @property
    @_none_on_error
    def files(self) -> list[NamedFile]:
        return self.context.files.get(self.key, []) if self.judgement and self.judgement.commands else []

    @property
    def precedent(self) -> Precedent | None:
        found = self.context.precedents.get(self.request.fingerprint) if self.judgement else None
        return found if found != Precedent() else None

    @property
    def deadline(self) -> datetime | None:
        is_counting = self.is_pending and not self.request.is_held and not self.session.imported
        return self.context.policy.deadline_of(self.request) if is_counting else None

    @cached_property
    def outcome(self) -> Outcome:
        outcome = outcome_of(self.request)
        if result := text_of(mask(self.request.answer.get("content"))):
            shown = result if self.alone else Truncator(result).chars(MAX_RESULT_IN_LIST)
            return replace(outcome, detail=f"{outcome.detail}\n{shown}" if outcome.detail else shown)
        return outcome

    @cached_property
    def proposal(self) -> Proposal | None:
        return Proposal.of(self.request) if self.is_pending and self.can_decide else None

    @property
    def draft(self) -> str:
        """The text to offer again after a refused form or a failed delivery."""
        if self.form and self.form.errors:
            return self.form.data.get("reason") or self.form.data.get("text", "")
        if self.proposal:
            return ""
        decision = self.request.decision if self.is_pending and self.can_decide else {}
        return text_of(decision.get("deny_message") or decision.get("content"))

    def render(self, part: str = "card") -> SafeString:
        return render_to_string(f"cards/{part}.html", {"card": self})

    def morph_changing_parts(self) -> list[str]:
        """The input only if it can have marks. A settled card keeps its chain and notes, and so its height."""
        parts = ["header", "notes", "footer", "chain"] if self.is_pending else ["header", "footer"]
        if self.judgement and self.judgement.commands and self.size <= MAX_SIZE_IN_LIST:
            parts.append("input")
        return [swaps.morph(self.render(part)) for part in parts]


def cards_of(
    requests: list[ToolRequest], can_decide: bool, *, alone: bool = False, in_inbox: bool = False
) -> list[Card]:
    """Cards for requests of any sessions. The number of queries does not grow with the number of cards."""
    context = CardContext.of(requests)
    participants = participants_of(by_id(context.session_ids).values())
    return [
        Card(request, participants[request.session_id], context, can_decide, alone, in_inbox) for request in requests
    ]
