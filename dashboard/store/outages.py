"""Tells a database that is away from a query that is wrong. Django raises OperationalError for both."""

from django.db import InterfaceError, OperationalError

_SQLITE = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR")
_POSTGRES = ("08", "53", "57P")  # Connection, resources, shutdown.


def is_outage(error: BaseException | None) -> bool:
    if not isinstance(error, OperationalError | InterfaceError):
        return False
    code = getattr(error.__cause__, "sqlite_errorname", None) or getattr(error.__cause__, "sqlstate", None)
    return code is None or code.startswith(_SQLITE + _POSTGRES)  # A server that is gone sends no code.
