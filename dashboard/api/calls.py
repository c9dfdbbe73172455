from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from django.http import HttpRequest, HttpResponse
from ninja import Field, Query, Router
from pydantic import AfterValidator

from dashboard.api.common.days import DaysQuery
from dashboard.api.common.paging import Page, Paging, page_of
from dashboard.api.common.responses import Problem, shaped
from dashboard.api.common.scope import ScopeQuery
from dashboard.store.calls import progress
from dashboard.store.calls.listing import Selection, read_text
from dashboard.store.models import CallOutcome, ToolCall

router = Router(tags=["calls"])


@dataclass
class Call:
    call_id: str
    session_id: str
    thread_id: str | None
    agent_name: str
    tool_name: str
    input: Any
    writes: bool
    outcome: CallOutcome
    at: datetime | None
    seconds: float | None
    decided_by: dict[str, str] | None


class CallPage(Page[Call]):
    sessions_behind: int = Field(description="Sessions, of all that are stored, whose calls may be missing or stale.")
    rebuilding: bool = Field(description="Older calls may be missing too, as after an upgrade.")


class CallQuery(Paging, ScopeQuery, DaysQuery):
    q: Annotated[str, AfterValidator(read_text)] = Field("", description="Words of the call's input, as in search.")
    tool: str = ""
    outcome: CallOutcome | None = None
    agent: str = ""
    decider: str = Field("", description="The `name` in `decided_by`.")
    session_id: str = ""
    writes: bool = Field(False, description="Keeps only the calls that may change something.")

    def selection(self) -> Selection:
        return Selection(
            text=self.q,
            tool=self.tool,
            outcome=self.outcome or "",
            agent=self.agent,
            decider=self.decider,
            session_id=self.session_id,
            writes_only=self.writes,
            days=self.days(),
            scope=self.scope(),
        )


@router.get("/calls", response={200: CallPage, 422: Problem})
def list_calls(request: HttpRequest, query: Query[CallQuery]) -> HttpResponse:
    """The tool calls of all sessions, newest first. A call is listed about a second after it is stored."""
    behind = progress.behind()  # First, so that no call is missing without a word.
    calls = query.selection().calls()
    return page_of(calls, "-position", query, _shape, sessions_behind=behind.sessions, rebuilding=behind.rebuilding > 0)


def _shape(call: ToolCall) -> Call:
    return shaped(Call, call, input=call.event.exact.get("input"))
