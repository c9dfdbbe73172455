class ActionError(Exception):
    """Nothing was changed. The message is for the person who tried."""

    status = 400


class Invalid(ActionError):
    status = 422


class NotFound(ActionError):
    status = 404


class Conflict(ActionError):
    status = 409
