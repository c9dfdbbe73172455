"""The API's ids are opaque, so any string must fit in one segment of a path."""

import re

from dashboard.trace.fields import storable

_ESCAPE = "~"
# Browsers resolve a segment of dots before they send it.
_UNSAFE = re.compile(r"[~/\s]|^\.(?=\.?$)", re.ASCII)
_ESCAPED = re.compile("~([0-7][0-9a-f])")


class OpaqueId:
    regex = "[^/]+"

    def to_python(self, value: str) -> str:
        return "" if value == _ESCAPE else storable(_ESCAPED.sub(lambda found: chr(int(found[1], 16)), value))

    def to_url(self, value: str) -> str:
        return _UNSAFE.sub(lambda found: f"{_ESCAPE}{ord(found[0]):02x}", storable(value)) or _ESCAPE
