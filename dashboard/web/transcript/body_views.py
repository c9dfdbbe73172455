"""What a row loads on demand: a tool's input and result, the rest of a clipped text, and images."""

from dataclasses import replace

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from dashboard.store.models import Event
from dashboard.trace.events import Category
from dashboard.trace.fields import label, sequence
from dashboard.web.text.images import BrokenImage, decode_image
from dashboard.web.text.tool_input import result_language
from dashboard.web.transcript.bodies import MAX_OPENED_BODY_LENGTH, body_of, whole_body


@require_safe
def show_body(request: HttpRequest, number: int) -> HttpResponse:
    event = get_object_or_404(Event, pk=number)
    exact = "exact" in request.GET
    if "whole" in request.GET:
        body = whole_body(event, exact=exact)
    else:
        body = body_of(event, clip=MAX_OPENED_BODY_LENGTH, exact=exact)
    is_chosen = not request.GET.keys().isdisjoint({"whole", "exact", "formatted"})
    return HttpResponse(replace(body, language=_language(event), is_chosen=is_chosen).html)


def _language(event: Event) -> str:
    if event.category != Category.RESULT or event.is_error:
        return ""
    call = Event.objects.filter(session_id=event.session_id, event_id=event.call_id).first()
    return result_language(label(call.data.get("name")), call.data.get("input")) if call else ""


@require_safe
def show_image(request: HttpRequest, number: int, index: int) -> HttpResponse:
    blocks = sequence(get_object_or_404(Event, pk=number).data.get("content"))
    if index >= len(blocks):
        raise Http404
    try:
        media_type, content = decode_image(blocks[index])
    except BrokenImage as problem:
        return HttpResponse(str(problem), "text/plain; charset=utf-8", status=422)
    return HttpResponse(content, media_type)
