"""A bearer token that another program renews in a file. OAuth tokens expire within minutes."""

import logging
import re
from pathlib import Path

logger = logging.getLogger(__name__)

_last_read: dict[Path, str] = {}
_unreadable: set[Path] = set()


def read_token(file: Path) -> str:
    """While the file is being replaced, and so is missing or empty, the last token stands."""
    try:
        if re.fullmatch("[!-~]+", token := file.read_text("utf-8-sig").strip()):
            _last_read[file] = token
            _unreadable.discard(file)
    except (OSError, ValueError) as error:
        if file not in _unreadable:
            logger.warning("Reading the token file %s: %s", file, type(error).__name__)
            _unreadable.add(file)
    return _last_read.get(file, "")
