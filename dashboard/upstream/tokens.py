"""A bearer token that another program renews in a file. OAuth tokens expire within minutes."""

import re
from contextlib import suppress
from pathlib import Path

_last_read: dict[Path, str] = {}


def read_token(file: Path) -> str:
    """While the file is being replaced, and so is missing or empty, the last token stands."""
    with suppress(OSError, ValueError):
        if re.fullmatch("[!-~]+", token := file.read_text("utf-8-sig").strip()):
            _last_read[file] = token
    return _last_read.get(file, "")
