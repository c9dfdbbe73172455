"""A tool request as people see it: who asks, the whole input, and the buttons or the outcome."""

from dataclasses import dataclass
from functools import cached_property

from django.urls import reverse

from dashboard.store.models import RequestState, Session, ToolRequest
from dashboard.trace.fields import label, text_of
from dashboard.trace.requests import Closure, Kind
from dashboard.trace.saved import WHEN_SAVED
from dashboard.web.display.cast import Cast, Speaker, casts_of
from dashboard.web.display.text import Field, fields_of
from dashboard.web.live.patches import Patch

LARGEST_IN_LIST = 100_000

_VERDICTS = {
    "allow": ("Approved", "good"),
    "deny": ("Denied", "bad"),
    "ok": ("Answered", "good"),
    "error": ("Answered with an error", "bad"),
}
_INTENTS = {"allow": "Approval", "deny": "Denial", "ok": "Result", "error": "Error result"}
_CLOSURES: dict[str, str] = {
    Closure.RESULT: "The call already has its result.",
    Closure.INTERRUPTED: "The agent was interrupted.",
    Closure.MOVED_ON: "The agent moved on.",
    Closure.THREAD_ENDED: "Its thread ended.",
    Closure.SESSION_ENDED: "The session ended.",
    Closure.DELETED: "The session was deleted upstream.",
}


@dataclass(frozen=True)
class Outcome:
    words: str
    tone: str
    detail: str = ""

    @property
    def word(self) -> str:
        return "Sending" if self.tone == "busy" else self.words.partition(" ")[0]


def outcome_of(request: ToolRequest) -> Outcome:
    decider = request.decided_by
    if decider is None:
        if request.closure == WHEN_SAVED:
            return Outcome("Was waiting when saved", "quiet")
        if request.state == RequestState.CLOSED:
            return Outcome("Closed without an answer", "quiet", _CLOSURES.get(request.closure, ""))
        return Outcome("Waiting for a result" if request.kind == Kind.RESULT else "Waiting for approval", "waiting")
    who = decider["name"] if decider["type"] == "outside" else f"by {decider['name']}"
    if request.state == RequestState.SENDING:
        detail = f"Not yet confirmed by the API. {request.problem}".strip()
        return Outcome(f"{_INTENTS[request.result]} {who} recorded", "busy", detail)
    verdict, tone = _VERDICTS.get(request.result, ("Answered", "quiet"))
    return Outcome(f"{verdict} {who}", tone, request.reason)


@dataclass(frozen=True)
class Card:
    request: ToolRequest
    session: Session
    speaker: Speaker
    can_decide: bool
    alone: bool = False
    """It is on its own page, where an input of any size is shown."""
    typed: str | None = None
    """What a form that was refused had in it."""

    @classmethod
    def of(cls, request: ToolRequest, cast: Cast, can_decide: bool, *, alone: bool = False) -> "Card":
        speaker = cast.speaker(request.thread_id, request.agent_name)
        return cls(request, cast.session, speaker, can_decide and not cast.session.imported, alone)

    @property
    def key(self) -> int:
        return self.request.pk

    @cached_property
    def url(self) -> str:
        return reverse("request", args=[self.session.id, self.request.call_id])

    @property
    def server(self) -> str:
        return label(self.request.call.get("mcp_server_name"))

    @property
    def wants_result(self) -> bool:
        return self.request.kind == Kind.RESULT

    @property
    def is_pending(self) -> bool:
        return self.request.state == RequestState.PENDING

    @property
    def size(self) -> int:
        return len(self.request.raw_call)

    @property
    def shows_input(self) -> bool:
        """Nobody may approve what the card does not show."""
        return not self.request.input_omitted and (self.alone or self.size <= LARGEST_IN_LIST)

    @property
    def fields(self) -> list[Field]:
        return fields_of(self.request.call.get("input", {}))

    @cached_property
    def outcome(self) -> Outcome:
        return outcome_of(self.request)

    @property
    def draft(self) -> str:
        """The text to offer again after a refused form or a failed delivery."""
        if self.typed is not None:
            return self.typed
        decision = self.request.decision if self.is_pending else {}
        return text_of(decision.get("deny_message") or decision.get("content"))

    def whole(self, into: str) -> Patch:
        return Patch.render(f"card-{self.key}", "cards/card.html", {"card": self}, into)

    def header(self) -> Patch:
        return Patch.render(f"card-{self.key}-header", "cards/header.html", {"card": self})

    def footer(self) -> Patch:
        return Patch.render(f"card-{self.key}-footer", "cards/footer.html", {"card": self})


def cards_of(requests: list[ToolRequest], can_decide: bool) -> list[Card]:
    """Cards for requests of any sessions, in two queries."""
    casts = casts_of(Session.objects.filter(pk__in={request.session_id for request in requests}).defer("raw"))
    return [Card.of(request, casts[request.session_id], can_decide) for request in requests]
