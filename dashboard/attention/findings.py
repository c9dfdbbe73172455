"""What detection finds, before it is stored as an attention item."""

import hashlib
from dataclasses import dataclass

from dashboard.store.models import AttentionKind
from dashboard.trace.events import Event
from dashboard.trace.fields import headline, label, mapping

_TELLING_FIELDS = ("command", "file_path", "path", "url", "query", "pattern")


@dataclass(frozen=True, slots=True)
class Finding:
    kind: AttentionKind
    session_id: str
    episode: str
    """Tells it from the session's other findings of this kind, and is the same each time that it is found."""
    summary: str
    stamp: int
    cause: str = ""
    thread_id: str = ""
    event_id: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.session_id}:{self.episode}"


def episode_of(key: str, session_id: str) -> str:
    return key.partition(f":{session_id}:")[2]


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def quote_call(call: Event) -> str:
    """Such as `bash “git push”`."""
    given, tool = mapping(call.data.get("input")), headline(label(call.data.get("name"))) or "a tool"
    subject = next(filter(None, (headline(given.get(name)) for name in _TELLING_FIELDS)), "")
    return f"{tool} “{subject}”" if subject else tool
