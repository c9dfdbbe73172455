"""The data behind the session page's timeline. docs/timeline.md describes the format."""

import re
from collections.abc import Iterator
from functools import cache

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from dashboard.store.models.sessions import SessionOrThread
from dashboard.store.sessions.timeline import Run, Timeline
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import Json, to_stamp
from dashboard.trace.status import AT_WORK
from dashboard.trace.timeline import Span
from dashboard.web.common.lookup import session_or_404
from dashboard.web.common.participants import ADVISOR, Participants, Speaker
from dashboard.web.templatetags.threadboard import tone
from dashboard.web.text.escaping import spell_out


def _lane(key: str, speaker: Speaker, worker: SessionOrThread, group: Json | None = None) -> Json:
    return {
        "key": key,
        "threadId": speaker.thread_id,
        "name": spell_out(speaker.name),
        "initial": speaker.initial,
        "colour": speaker.colour,
        "url": speaker.url,
        "state": worker.state_words,
        "tone": tone(worker.state),
        "atWork": worker.state in AT_WORK,
        "group": group,
    }


def _group(agent_name: str, run: Run | None) -> Json | None:
    if run:
        return {"key": f"run:{run.id}", "name": spell_out(run.name) or "Workflow run"}
    return {"key": "advisor", "name": "Advisor"} if agent_name == ADVISOR else None


def _lanes(participants: Participants, runs: dict[str, Run]) -> list[Json]:
    coordinator = next(
        (thread for thread in reversed(participants.threads) if not thread.is_child), participants.session
    )
    children = [
        _lane(child.key, participants.speaker(child.key), child, _group(child.agent_name, runs.get(child.key)))
        for child in participants.threads
        if child.is_child
    ]
    return [_lane(PRIMARY, participants.speaker(PRIMARY), coordinator), *children]


def _rows(spans: Iterator[Span], origin: int) -> list[tuple[object, ...]]:
    shown = cache(spell_out)
    return [
        (at - origin, event_id, kind, start - at, None if end is None else end - start, shown(subject), outcome)
        for at, event_id, kind, start, end, subject, outcome in spans
    ]


@require_safe
def show(request: HttpRequest, session_id: str) -> HttpResponse:
    wanted = request.GET.get("after", "")
    if not re.fullmatch("[0-9]{0,18}", wanted):
        return HttpResponseBadRequest("`after` must be a change number.", content_type="text/plain")
    # Read before the events, so that whatever changes meanwhile is past the cursor.
    session = session_or_404(session_id)
    timeline, participants = Timeline(session.id), Participants.of(session)
    after = int(wanted or 0)
    cuts = timeline.cuts(after) if 0 < after <= session.change else None
    spans = timeline.everything() if cuts is None else timeline.since(cuts)
    # Without a listed coordinator, the first lane shows the session's own state, which any change may alter.
    same_lanes = (
        cuts is not None
        and any(not thread.is_child for thread in participants.threads)
        and all(thread.change <= after for thread in participants.threads)
        and not timeline.runs_changed(after)
    )
    origin = to_stamp(session.created_at)
    answer = {
        "change": session.change,
        "origin": origin,
        "now": to_stamp(timezone.now()) - origin,
        "isLive": session.state in AT_WORK and not session.imported,
        "errors": session.error_count,
        "lanes": None if same_lanes else _lanes(participants, timeline.runs()),
        "cuts": None if cuts is None else [(thread_id, position - origin) for thread_id, position in cuts.items()],
        "spans": [(thread_id, _rows(own, origin)) for thread_id, own in spans.items()],
    }
    return JsonResponse(answer, json_dumps_params={"separators": (",", ":"), "check_circular": False})
