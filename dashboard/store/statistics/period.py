from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import groupby, pairwise

from django.db.models import BigIntegerField, Case, F, When

from dashboard.store.days import end_of, start_of
from dashboard.store.models.derived import QUARTER
from dashboard.trace.fields import to_stamp


@dataclass(frozen=True)
class Period:
    """Whole days in a time zone, both ends included."""

    first: date
    last: date
    zone: tzinfo = UTC

    @property
    def start(self) -> datetime:
        return start_of(self.first, self.zone)

    @property
    def end(self) -> datetime:
        return end_of(self.last, self.zone)

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(days=number) for number in range(self.length)]

    @property
    def previous(self) -> "Period | None":
        """As many days, just before. None at the start of the calendar."""
        length = timedelta(days=self.length)
        return Period(self.first - length, self.last - length, self.zone) if self.first - date.min >= length else None

    @property
    def quarters(self) -> tuple[int, int]:
        """The first and the last `quarter` of a rollup."""
        return to_stamp(self.start) // QUARTER, to_stamp(self.end) // QUARTER

    def day_number(self) -> Case:
        """A rollup's place in `days`. Each run of equally long days is one division, so a clock change adds two."""
        starts = [*(to_stamp(start_of(day, self.zone)) // QUARTER for day in self.days), self.quarters[1] + 1]
        runs, number = [], 0
        for length, days in groupby(after - start for start, after in pairwise(starts)):
            following = number + len(list(days))
            if length:  # A zone that moves across the date line skips a day.
                runs.append(When(quarter__lt=starts[following], then=(F("quarter") - starts[number]) / length + number))
            number = following
        return Case(*runs, output_field=BigIntegerField())

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()
