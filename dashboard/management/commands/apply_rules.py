from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from dashboard.actions import rules
from dashboard.actions.access import people
from dashboard.actions.errors import ActionError
from dashboard.actions.rules import Change, Draft
from dashboard.automation.authoring import backtest, comparing, files
from dashboard.management.base import Refusal, ThreadboardCommand
from dashboard.store.models import Rule


class Command(ThreadboardCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file", type=Path, metavar="FILE", help="as export_rules writes it; other rules are removed"
        )
        parser.add_argument("--dry-run", action="store_true", help="print the changes, and make none")

    def execute(self, *args: Any, **options: Any) -> str | None:
        self.creates_database = not options["dry_run"]
        return super().execute(*args, **options)

    def handle(self, *, file: Path, dry_run: bool, **_options: Any) -> None:
        try:
            with file.open("rb") as opened:
                entries = files.load(opened.read(files.MAX_FILE_BYTES + 1))
            stored = list(Rule.objects.order_by("pk"))
            changes = comparing.changes_for(stored, entries)
            if changes and not dry_run:
                rules.change_all(people.COMMAND_LINE, stored, changes)
        except OSError as error:
            raise Refusal(f"{file}: {error.strerror}. Nothing was changed.") from None
        except ActionError as error:
            raise Refusal(f"{file}: {error} Nothing was changed.") from None
        for change in changes:
            self.say("\n".join(_describe(change)))
        added, removed = sum(not each.before for each in changes), sum(not each.after for each in changes)
        counts = f"{added} added, {len(changes) - added - removed} changed, {removed} removed"
        self.say(f"Dry run, so nothing was saved: {counts}." if dry_run else f"{counts}.")


def _describe(change: Change) -> Iterator[str]:
    old = files.as_written(Draft.of(change.before), change.before.is_on) if change.before else {}
    new = files.as_written(change.after, change.is_on) if change.after else {}
    yield f"{'Change' if old and new else 'Add' if new else 'Remove'} {(new or old)['name']!r}"
    for key in old | new:
        if key != "name" and old.get(key) != new.get(key):
            yield from (f"  {sign} {key}: {side[key]!r}" for sign, side in (("-", old), ("+", new)) if key in side)
    if change.after and not (change.before and Draft.of(change.before) == change.after):
        yield from (f"  Warning: {warning}" for warning in backtest.warnings(change.after.checked()))
