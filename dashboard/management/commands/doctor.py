import logging
import sys
from typing import Any

from dashboard.management.base import ThreadboardCommand
from dashboard.management.health_checks import CHECKS
from dashboard.runtime.logs import printable


class Command(ThreadboardCommand):
    needs_database = False  # It reports on the database, and must not migrate one under an older server.

    def handle(self, **_options: Any) -> None:
        logging.disable(logging.WARNING)  # The findings say the same.
        verdicts = set()
        for subject, check in CHECKS.items():
            finding = check()
            verdicts.add(finding.verdict)
            self.say(f"{finding.verdict:<9}{subject:<10}{printable(finding.text)}")
        if "FAILED" in verdicts:
            sys.exit(1)
