"""The addresses of pages, and the ids in them."""

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlencode

from django.urls import reverse

from dashboard.trace.fields import storable

_ESCAPE = "~"
# Browsers resolve a segment of dots before they send it.
_UNSAFE = re.compile(r"[~/\s]|^\.(?=\.?$)", re.ASCII)
_ESCAPED = re.compile("~([0-7][0-9a-f])")


@lru_cache(maxsize=2048, typed=True)
def path_of(name: str, *args: object) -> str:
    """A cached `reverse`, which would otherwise take a tenth of the inbox's time. It is also the tag `url`."""
    return reverse(name, args=args)


def with_query(name: str, query: Mapping[str, object]) -> str:
    return f"{path_of(name)}?{urlencode(query, doseq=True)}" if query else path_of(name)


class OpaqueId:
    """The API's ids are opaque, so any string must fit in one segment of a path."""

    regex = "[^/]+"

    def to_python(self, value: str) -> str:
        return "" if value == _ESCAPE else storable(_ESCAPED.sub(lambda found: chr(int(found[1], 16)), value))

    def to_url(self, value: str) -> str:
        return _UNSAFE.sub(lambda found: f"{_ESCAPE}{ord(found[0]):02x}", storable(value)) or _ESCAPE
