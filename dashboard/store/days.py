"""Days in someone's time zone, as the filters `from`, `to` and `tz` give them."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.db.models import Q

zone_names = cache(available_timezones)


def read_zone(name: str) -> ZoneInfo:
    """The message of its ValueError continues the parameter's name."""
    name = name.strip().replace(" ", "+")  # In an address, the plus of Etc/GMT+5 reads as a space.
    if name not in zone_names():
        raise ValueError("must be an IANA time zone, such as America/New_York")
    return ZoneInfo(name)


def start_of(day: date, zone: tzinfo) -> datetime:
    """In UTC. The calendar's first day starts when the calendar does."""
    return datetime.combine(day, time.min, zone if day > date.min else UTC).astimezone(UTC)


def end_of(day: date, zone: tzinfo) -> datetime:
    """Just before the next day starts, since 23:59 can come twice when the clocks go back."""
    if day == date.max:
        return datetime.max.replace(tzinfo=UTC)
    return start_of(day + timedelta(days=1), zone) - timedelta.resolution


@dataclass(frozen=True)
class Days:
    """Both ends are included, and either may be open."""

    first: date | None = None
    last: date | None = None
    zone: tzinfo = UTC

    @property
    def start(self) -> datetime | None:
        return start_of(self.first, self.zone) if self.first else None

    @property
    def end(self) -> datetime | None:
        return end_of(self.last, self.zone) if self.last else None

    def condition(self, field: str) -> Q:
        bounds = {f"{field}__gte": self.start, f"{field}__lte": self.end}
        return Q(**{lookup: moment for lookup, moment in bounds.items() if moment})
