"""The matches in one session, of which the list shows only the first few."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dashboard.store.search import Results
from dashboard.store.search.query import Query
from dashboard.web.common.lookup import session_or_404

MAX_MATCHES = 200


@require_safe
def matches(request: HttpRequest, session_id: str) -> HttpResponse:
    session = session_or_404(session_id)
    results = Results.of(Query(request.GET.get("q", "")), [session], MAX_MATCHES)
    return render(
        request,
        "sessions/search_matches.html",
        {"session": session, "results": results, "hits": results.hits[session.id]},
    )
