from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo

from dashboard.store.days import end_of, start_of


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

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()
