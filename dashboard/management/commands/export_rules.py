import sys
from typing import Any

from dashboard.automation.authoring import files
from dashboard.management.base import ThreadboardCommand
from dashboard.store.models import Rule


class Command(ThreadboardCommand):
    def handle(self, **_options: Any) -> None:
        sys.stdout.buffer.write(files.dump(Rule.objects.order_by("pk")))  # UTF-8, whatever the locale is.
