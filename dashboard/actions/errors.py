from django.core.exceptions import PermissionDenied


class ActionError(Exception):
    """Nothing was changed. The message is for the person who tried."""

    status = 400


class Invalid(ActionError):
    status = 422


class Forbidden(ActionError, PermissionDenied):
    """A view that does not catch it answers with the 403 page."""

    status = 403


class NotFound(ActionError):
    status = 404


class Conflict(ActionError):
    status = 409


def check_length(text: str, name: str, limit: int) -> None:
    if len(text) > limit:
        raise Invalid(f"The {name} has {len(text):,} characters; the limit is {limit:,}.")
