"""A bearer token that another program renews in a file. OAuth tokens expire within minutes."""

import re
from pathlib import Path

from dashboard.runtime.retry import ExpectedError
from dashboard.runtime.tasks import FailureLog

_failures = FailureLog("Reading the token file")
_last_read: dict[Path, str] = {}


def read_token(file: Path) -> str:
    """While the file is being replaced, and so is missing or empty, the last token stands."""
    try:
        if re.fullmatch("[!-~]+", token := file.read_text("utf-8-sig").strip()):
            _last_read[file] = token
    except (OSError, ValueError) as error:
        _failures.add(ExpectedError(f"{file}: {type(error).__name__}"))
    return _last_read.get(file, "")
