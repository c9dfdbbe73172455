"""A message, and how it is made to fit a service's limit."""

import hashlib
from dataclasses import dataclass
from enum import StrEnum

from django.conf import settings

MAX_BODY_LENGTH = 1800
"""Also where the service takes more: nobody reads a longer alert."""


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"


_TONES = {Severity.INFO: "info", Severity.WARNING: "warning", Severity.CRITICAL: "failure"}


@dataclass(frozen=True)
class Entry:
    """What a message says about one incident."""

    key: str
    kind: str
    severity: Severity
    text: str
    link: str = ""
    is_resolved: bool = False
    session_ids: tuple[str, ...] = ()
    call_id: str = ""

    @property
    def status(self) -> str:
        return "resolved" if self.is_resolved else "firing"


@dataclass(frozen=True)
class Message:
    title: str
    entries: tuple[Entry, ...]
    inbox_link: str = ""

    @property
    def is_resolved(self) -> bool:
        return all(entry.is_resolved for entry in self.entries)

    @property
    def severity(self) -> Severity:
        firing = (entry.severity for entry in self.entries if not entry.is_resolved)
        return max(firing, key=list(Severity).index, default=Severity.INFO)

    @property
    def tone(self) -> str:
        """Apprise's name for the type of a message."""
        return "success" if self.is_resolved else _TONES[self.severity]

    def body(self, limit: int = MAX_BODY_LENGTH) -> str:
        """Whole entries, with a count of those left out. If not even one fits, words are cut, and never a link."""
        shown: list[str] = []
        body = ""
        for entry in self.entries:
            shown.append(f"{entry.text}\n{entry.link}".rstrip())
            left = len(self.entries) - len(shown)
            longer = "\n\n".join([*shown, f"And {left:,} more: {self.inbox_link}"] if left else shown)
            if len(longer) > limit:
                break
            body = longer
        return body or self._cut(limit)

    def _cut(self, limit: int) -> str:
        first, *others = self.entries
        links = [self.inbox_link] if others else [first.link, self.inbox_link]
        link = next((link for link in links if len(link) <= limit), "")
        room = limit - len(link) - 1
        text = first.text if len(first.text) <= room else f"{first.text[: room - 1]}…" if room > 1 else ""
        return f"{text}\n{link}".strip()


def incident_key(kind: str, *subject: str) -> str:
    """The same in every process. It is a hash, since a subject may hold an agent's text."""
    digest = hashlib.sha256(ascii([settings.THREADBOARD_URL, *subject]).encode()).hexdigest()
    return f"threadboard-{kind}-{digest[:20]}"
