"""Log lines quote agents and strangers, so nothing in one may act on a terminal, forge a line or show the key."""

import logging

from django.conf import settings


class SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record)} {record.levelname} {record.name}: {record.getMessage().rstrip()}"]
        if record.exc_info:
            lines += self.formatException(record.exc_info).split("\n")
        text = "\n    ".join(map(_printable, lines))
        for secret in filter(None, (settings.ANTHROPIC_API_KEY, settings.ANTHROPIC_AUTH_TOKEN)):
            text = text.replace(secret, "[key]")
        return text


def _printable(line: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
