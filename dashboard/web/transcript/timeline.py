"""The data behind the session page's timeline. docs/architecture.md describes the format."""

import re
from functools import cache

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from dashboard.store.database.states import coordinator_state
from dashboard.store.models import Session, Thread
from dashboard.store.sessions import merged_timelines
from dashboard.store.sessions.costs import thread_costs
from dashboard.store.sessions.latest import latest_of, latest_of_threads
from dashboard.store.sessions.timeline import Run, Timeline
from dashboard.trace.activity import Latest, thread_activity
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import Json, to_stamp
from dashboard.trace.merging import Threads, merge
from dashboard.trace.status import AT_WORK, State
from dashboard.trace.timeline import Span
from dashboard.web.common.lookup import session_or_404
from dashboard.web.common.participants import ADVISOR, Participants, Speaker
from dashboard.web.templatetags.threadboard import tone
from dashboard.web.text.escaping import spell_out


def _lane(key: str, speaker: Speaker, state: State, group: Json | None = None) -> Json:
    return {
        "key": key,
        "threadId": speaker.thread_id,
        "name": spell_out(speaker.name),
        "initial": speaker.initial,
        "colour": speaker.colour,
        "url": speaker.url,
        "state": state.words,
        "tone": tone(state),
        "atWork": state in AT_WORK,
        "group": group,
    }


def _group(agent_name: str, run: Run | None) -> Json | None:
    if run:
        return {"key": f"run:{run.id}", "name": spell_out(run.name) or "Workflow run"}
    return {"key": "advisor", "name": "Advisor"} if agent_name == ADVISOR else None


def _lanes(participants: Participants, runs: dict[str, Run]) -> list[Json]:
    children = [
        _lane(each.key, participants.speaker(each.key), State(each.state), _group(each.agent_name, runs.get(each.key)))
        for each in participants.threads
        if each.is_child
    ]
    state = coordinator_state(participants.session, participants.threads)
    return [_lane(PRIMARY, participants.speaker(PRIMARY), state), *children]


def _progress(session: Session, threads: list[Thread]) -> list[tuple[str, str, str]]:
    """Each lane's key, what it is doing, and its cost. Any event can change these."""
    children = {thread.key: State(thread.state) for thread in threads if thread.is_child}
    latest = latest_of_threads(session.id) if threads else latest_of([session.id])
    own = latest.get(PRIMARY if threads else session.id, Latest())
    at_work = sum(state in AT_WORK for state in children.values())
    words = {key: thread_activity(state, latest.get(key, Latest())) for key, state in children.items()}
    words[PRIMARY] = thread_activity(coordinator_state(session, threads), own, at_work)
    return [(key, spell_out(words[key]), str(cost)) for key, cost in thread_costs(session, threads).items()]


def _rows(threads: Threads, origin: int) -> list[tuple[str, list[tuple[object, ...]]]]:
    shown = cache(spell_out)

    def row(span: Span) -> tuple[object, ...]:
        at, event_id, kind, start, end, subject, outcome, merged = span
        own = at - origin, event_id, kind, start - at, None if end is None else end - start, shown(subject), outcome
        return (*own, (merged.spans, merged.busy, merged.last_position - origin, merged.shared)) if merged else own

    return [(thread_id, list(map(row, spans))) for thread_id, spans in threads.items()]


def _numbers(request: HttpRequest, *names: str) -> list[int]:
    texts = [request.GET.get(name, "") for name in names]
    if not all(re.fullmatch("[0-9]{0,18}", text) for text in texts):
        raise BadRequest(f"Give {' and '.join(names)} in digits.")
    return [int(text or 0) for text in texts]


def _compact(answer: Json) -> JsonResponse:
    return JsonResponse(answer, json_dumps_params={"separators": (",", ":"), "check_circular": False})


@require_safe
def show(request: HttpRequest, session_id: str) -> HttpResponse:
    (after,) = _numbers(request, "after")
    # Read before the events, so that whatever changes meanwhile is past the cursor.
    session = session_or_404(session_id)
    timeline, participants = Timeline(session.id), Participants.of(session)
    cuts = timeline.cuts(after) if 0 < after <= session.change else None
    if cuts is None and "afresh" not in request.GET and (stored := merged_timelines.stored(session, after)):
        change, spans = stored
    else:
        change, spans = session.change, merge(timeline.everything() if cuts is None else timeline.since(cuts))
    # Without a listed coordinator, the first lane shows the session's own state, which any change may alter.
    same_lanes = (
        cuts is not None
        and any(not thread.is_child for thread in participants.threads)
        and all(thread.change <= after for thread in participants.threads)
        and not timeline.runs_changed(after)
    )
    origin = to_stamp(session.created_at)
    answer = {
        "change": change,
        "isBehind": change < session.change,
        "origin": origin,
        "now": to_stamp(timezone.now()) - origin,
        "isLive": session.state in AT_WORK,
        "errors": session.error_count,
        "lanes": None if same_lanes else _lanes(participants, timeline.runs()),
        "progress": _progress(session, participants.threads),
        "cuts": None if cuts is None else [(thread_id, position - origin) for thread_id, position in cuts.items()],
        "spans": _rows(spans, origin),
    }
    return _compact(answer)


@require_safe
def detail(request: HttpRequest, session_id: str) -> HttpResponse:
    start, end = _numbers(request, "from", "to")
    spans = Timeline(session_or_404(session_id).id).between(start, end)
    return _compact({"origin": start, "spans": None if spans is None else _rows(merge(spans), start)})
