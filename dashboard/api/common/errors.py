"""Turns every refusal into `{"detail": "a sentence"}`."""

import logging

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from ninja.errors import AuthenticationError, HttpError, ValidationError

from dashboard.actions.access.people import TOKEN_NEEDED, UnusableToken
from dashboard.actions.decisions import AlreadyDecided
from dashboard.actions.errors import ActionError
from dashboard.api.common.responses import Problem, respond
from dashboard.api.requests import already_decided
from dashboard.runtime.outages import is_outage
from dashboard.upstream.errors import ApiError

logger = logging.getLogger(__name__)


def error_response(request: HttpRequest, error: object) -> HttpResponse:
    match error:
        case AlreadyDecided():
            return respond(already_decided(error), error.status)
        case UnusableToken():
            return unauthorized(str(error))
        case ActionError():
            return respond(Problem(str(error)), error.status)
        case AuthenticationError():
            return unauthorized()
        case HttpError():
            return respond(Problem(str(error)), error.status_code)
        case ApiError():
            return respond(Problem(str(error)), 502)
        case ValidationError():
            faults = (
                f"{fault['loc'][-1]}: {fault['msg'].removeprefix('Value error, ')}." for fault in error.errors[:5]
            )
            return respond(Problem(" ".join(faults)), 422)
        case RequestDataTooBig():
            return respond(Problem(f"The body is over {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes."), 413)
        case SuspiciousOperation():
            return respond(Problem("The request is malformed."), 400)
        case Exception() if is_outage(error):
            logger.error("%s %s: the database does not answer", request.method, request.path)
            return respond(Problem("The database does not answer. Try again in a moment."), 503)
    logger.exception("%s %s failed", request.method, request.path)
    return respond(Problem("Threadboard failed. Its log says why."), 500)


def unauthorized(message: str = TOKEN_NEEDED) -> HttpResponse:
    response = respond(Problem(message), 401)
    response["WWW-Authenticate"] = "Bearer"
    return response
