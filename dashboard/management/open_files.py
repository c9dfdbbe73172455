"""Each stream to the API is an open file, and macOS gives a process only 256 unless it asks for more."""

import logging
import sys

from django.conf import settings

logger = logging.getLogger(__name__)

MAX_OPEN_FILES = 65_536
_RESERVED_FILES = 192
"""For the database, reads of the API, decisions and browsers. They also get a quarter of the rest."""


def fit_streams_to_open_files() -> None:
    limit = raise_open_file_limit()
    streams = max(0, limit - _RESERVED_FILES) * 3 // 4
    if streams < settings.THREADBOARD_MAX_STREAMS:
        settings.THREADBOARD_MAX_STREAMS = streams
        logger.warning(
            "The limit of %d open files leaves room for %d streams; further sessions are polled, which is slower. "
            "To stream more, raise the hard limit (ulimit -Hn).",
            limit,
            streams,
        )


def raise_open_file_limit() -> int:
    """Returns the limit that is now in force."""
    if sys.platform == "win32":  # It has no such limit on sockets.
        return MAX_OPEN_FILES
    import resource

    current, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if current == resource.RLIM_INFINITY:
        return MAX_OPEN_FILES
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    while wanted > current:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return wanted
        except (ValueError, OSError):  # macOS calls its hard limit infinite, but refuses more than a kernel setting.
            wanted = wanted * 7 // 8
    return current
