from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, include, path, re_path
from django.utils.datastructures import MultiValueDict
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser

from dashboard.actions.access.people import UnusableToken
from dashboard.api.common import errors
from dashboard.api.common.auth import Bearer
from dashboard.api.common.responses import Problem, respond
from dashboard.store.models.people import NO_ACCESS

_RESOURCES = (
    *("sessions", "events", "notes", "calls", "requests", "attention", "environments", "steering"),
    *("agents", "rules", "groups", "freezes", "audit"),
)


class _BlankIsAbsent(Parser):
    def parse_querydict(
        self, data: MultiValueDict[str, Any], list_fields: list[str], request: HttpRequest
    ) -> dict[str, Any]:
        return {name: value for name, value in super().parse_querydict(data, list_fields, request).items() if value}


api = NinjaAPI(title="Threadboard", version="1", auth=Bearer(), parser=_BlankIsAbsent(), openapi_url=None)
for _error in (Exception, HttpError, ValidationError):  # Ninja has handlers of its own for the last two.
    api.add_exception_handler(_error, errors.error_response)
for _resource in _RESOURCES:
    api.add_router("", f"dashboard.api.{_resource}.router")


@login_not_required
@require_safe
def schema(request: HttpRequest) -> HttpResponse:
    try:
        if not (getattr(request.user, "role", NO_ACCESS) != NO_ACCESS or Bearer()(request)):
            return errors.unauthorized()
    except UnusableToken as error:
        return errors.unauthorized(str(error))
    return respond(api.get_openapi_schema(path_prefix="/api/v1/"))


@login_not_required
@csrf_exempt
def unknown(request: HttpRequest) -> HttpResponse:
    return respond(Problem("There is no such route. /api/v1/openapi.json lists them."), 404)


# These ask for a token instead of a login. The one left out is Ninja's bare root, which only leads to a docs page.
_routes = [route for route in api.urls[0] if isinstance(route, URLPattern) and route.name != "api-root"]
for _route in _routes:
    login_not_required(_route.callback)

urlpatterns = [
    path("api/v1/openapi.json", schema),
    path("api/v1/", include(_routes)),
    path("api/", include([re_path("", unknown)])),
    path("", include(settings.ROOT_URLCONF)),  # So that `reverse` finds the pages during a request to the API.
]

handler400 = "dashboard.urls.handler400"
handler500 = "dashboard.urls.handler500"
