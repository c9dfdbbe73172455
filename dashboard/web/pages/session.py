"""One session: its threads, and the trace of all of them or of one."""

from dataclasses import dataclass

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe
from django.views.decorators.vary import vary_on_headers

from dashboard.store.models import Session, Thread
from dashboard.store.transcript import Place, Transcript, Window
from dashboard.trace.fields import storable
from dashboard.web.display.cast import Cast
from dashboard.web.display.rows import Rows, row_id
from dashboard.web.live.patches import Patch, patch_response, wants_patches
from dashboard.web.live.views import Outdated, SessionView, Update
from dashboard.web.roles import can_decide


@dataclass(frozen=True)
class TraceView(SessionView):
    thread_id: str
    """Empty for all threads."""
    can_decide: bool

    name = "trace"

    def changes(self, session: Session, after: int) -> Update[int]:
        cast = Cast.of(session)
        transcript = self.transcript(cast)
        if transcript is None:
            raise Outdated
        entries, reached = transcript.changed(after, session.change)
        rows = Rows(cast, self.can_decide, all_threads=not self.thread_id, keep_cards=True)
        patches = []
        for entry in entries:
            # A reply that came before its call has had a row of its own until now.
            patches += [Patch(row_id(reply)) for reply in entry.replies if reply.pk < entry.event.pk]
            patches.append(rows.patch(entry))
        patches.append(self.header(session))
        patches += [self.thread_link(cast, thread) for thread in cast.threads if thread.change > after]
        return Update(patches, reached, is_partial=reached < session.change)

    def transcript(self, cast: Cast) -> Transcript | None:
        """None if the session has no such thread."""
        if not self.thread_id:
            return Transcript(self.session_id)
        thread = next((thread for thread in cast.threads if thread.thread_id == self.thread_id), None)
        return Transcript(self.session_id, sorted({thread.key, thread.thread_id})) if thread else None

    def header(self, session: Session) -> Patch:
        first_waiting = session.requests.inbox().values_list("call_id", flat=True).first() if session.waiting else None
        return Patch.render("session-header", "trace/header.html", {"session": session, "first_waiting": first_waiting})

    def thread_link(self, cast: Cast, thread: Thread) -> Patch:
        context = {
            "thread": thread,
            "speaker": cast.speaker(thread.thread_id),
            "is_current": thread.thread_id == self.thread_id,
        }
        return Patch.render(f"thread-{thread.pk}", "trace/thread.html", context, into="threads")


def _edges(window: Window) -> tuple[Patch, Patch]:
    return (
        Patch.render("earlier", "trace/earlier.html", {"edge": window.earlier}),
        Patch.render("later", "trace/later.html", {"edge": window.later}),
    )


@require_safe
@vary_on_headers("HX-Request")
def show(request: HttpRequest, session_id: str, thread_id: str = "") -> HttpResponse:
    # Read before the events, so that whatever changes meanwhile is past the page's cursor.
    session = get_object_or_404(Session.objects.defer("raw"), pk=session_id)
    view = TraceView(session.id, thread_id, can_decide(request))
    cast = Cast.of(session)
    transcript = view.transcript(cast)
    if transcript is None:
        raise Http404

    wanted = storable(request.GET.get("event", ""))
    target = transcript.find(wanted) if wanted else None
    after = Place.parse(request.GET.get("after", ""))
    if target:
        window = transcript.around(target)
    else:
        window = transcript.after(after) if after else transcript.before(Place.parse(request.GET.get("before", "")))
    rows = list(map(Rows(cast, view.can_decide, all_threads=not thread_id).patch, window.entries))
    earlier, later = _edges(window)
    if wants_patches(request):
        return patch_response([later if after else earlier, *rows])

    context = {
        "session": session,
        "cast": cast,
        "thread_id": thread_id,
        "speaker": cast.speaker(thread_id) if thread_id else None,
        "header": view.header(session),
        "threads": [view.thread_link(cast, thread) for thread in sorted(cast.threads, key=lambda each: each.is_child)],
        "rows": rows,
        "earlier": earlier,
        "later": later,
        "target": target and row_id(target),
        "target_is_missing": wanted and not target,
        "hello": view.hello(session.change),
    }
    return render(request, "trace/page.html", context)
