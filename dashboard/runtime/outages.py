"""Tells a database outage from a wrong query. Django raises OperationalError for both."""

from django.db import InterfaceError, InternalError, OperationalError

LOCKED = "another process has locked it, or it is too slow"
_UNREACHABLE = "it does not answer"
_CAUSE_BY_CODE = {
    ("SQLITE_BUSY", "25P03", "40", "55P03", "57014"): LOCKED,
    ("SQLITE_FULL", "53100"): "its disk is full",
    ("SQLITE_IOERR", "SQLITE_CANTOPEN", "58"): "its disk is full or failing",
    ("SQLITE_READONLY", "25006"): "it is read-only",
    ("53",): "it is out of memory or connections",
    ("08", "57P"): _UNREACHABLE,
}
"""By how SQLite's error name or Postgres's SQLSTATE begins."""


def outage_cause(error: BaseException | None) -> str:
    """Empty unless the error is an outage. In our own words, since the driver's can name hosts and users."""
    if not isinstance(error, OperationalError | InterfaceError | InternalError):
        return ""
    code = getattr(error.__cause__, "sqlite_errorname", None) or getattr(error.__cause__, "sqlstate", None)
    if code is None:  # A server that is gone sends no code.
        return _UNREACHABLE
    return next((cause for codes, cause in _CAUSE_BY_CODE.items() if code.startswith(codes)), "")


def is_outage(error: BaseException | None) -> bool:
    return bool(outage_cause(error))
