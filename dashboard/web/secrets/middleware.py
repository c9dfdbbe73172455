from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.utils.deprecation import MiddlewareMixin

from dashboard.actions.permissions import Permission, may
from dashboard.runtime.masks import without_places
from dashboard.trace.decoding import decode
from dashboard.trace.fields import encode
from dashboard.trace.secrets import mask
from dashboard.web.secrets.drawing import draw_masks


class MaskingMiddleware(MiddlewareMixin):
    """Masks every page, and all JSON but that for an approver's or an admin's token."""

    def process_response(self, request: Any, response: HttpResponseBase) -> HttpResponseBase:
        route = request.resolver_match
        if not isinstance(response, HttpResponse) or not route:
            return response
        content_type = response.get("Content-Type", "")
        if content_type.startswith("text/html") and getattr(route.func, "login_required", True):
            # A failure may be the database's, and then the role cannot be read.
            can_reveal = response.status_code < 500 and may(request.user, Permission.REVEAL)
            response.content = draw_masks(response.content.decode(), can_reveal=can_reveal)
        elif content_type.startswith("application/json") and response.content:
            text, actor = without_places(response.content.decode()), getattr(request, "auth", None)
            if not (actor and may(actor, Permission.REVEAL)) and (shown := mask(value := decode(text))) != value:
                text = encode(shown)
            response.content = text
        return response
