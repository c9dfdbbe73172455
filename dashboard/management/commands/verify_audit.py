import re
from typing import Any

from django.core.management import CommandParser
from django.template.defaultfilters import pluralize

from dashboard.management.base import Refusal, ThreadboardCommand
from dashboard.store.audit import redaction, verification


class Command(ThreadboardCommand):
    migrates = False  # A check must not change what it checks.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--expect", metavar="HASH", help="an earlier head hash, which must still be in the chain")

    def handle(self, *, expect: str | None, **_options: Any) -> None:
        # An empty value is refused too: a script that has lost its hash must not pass.
        if expect is not None and not re.fullmatch("[0-9a-fA-F]{64}", expect):
            raise Refusal("--expect takes a head hash as this command prints it: 64 hexadecimal digits.")
        try:
            head = verification.verify((expect or "").lower())
        except verification.BrokenChain as fault:
            raise Refusal(f"The audit is not intact. {fault}") from None
        count = f"{head.number:,} entr{pluralize(head.number, 'y,ies')}"
        self.say(f"The audit is intact: {count}, head {head.hash}" if head.number else "The audit is empty.")
        if redacted := redaction.redacted_hashes():
            self.say(f"Purges erased credentials from these entries: {', '.join(redacted)}")
