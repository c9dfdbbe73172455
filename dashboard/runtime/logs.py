"""Log lines quote agents and strangers, so nothing in one may act on a terminal, forge a line or show a credential."""

import logging

from django.conf import settings

from dashboard.runtime.outages import is_outage
from dashboard.trace.secrets import mask


class SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record)} {record.levelname} {record.name}: {record.getMessage().rstrip()}"]
        if record.exc_info and is_outage(error := record.exc_info[1]):
            # In an outage everything fails at once, so tracebacks would only be noise.
            lines[0] += f" (the database does not answer: {' '.join(str(error).split())})"
        elif record.exc_info:
            lines += self.formatException(record.exc_info).split("\n")
        text = "\n    ".join(map(printable, lines))
        for secret in filter(None, (settings.ANTHROPIC_API_KEY, settings.ANTHROPIC_AUTH_TOKEN)):
            text = text.replace(secret, "[key]")
        return mask(text)


def printable(line: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
