from datetime import date

from django.utils import timezone

from dashboard.store.statistics.period import Period
from dashboard.web.common.filters import number_field
from dashboard.web.common.scope import ScopedFilterForm

DEFAULT_DAYS = 30
MAX_DAYS = 366


class PeriodForm(ScopedFilterForm):
    """The period ends at `to`, or today. It starts at `from`, or is `days` long."""

    days = number_field(MAX_DAYS)

    period: Period

    def clean(self) -> None:
        if self.errors:
            return
        last = self.cleaned_data["to"] or timezone.localdate(timezone=self.zone)
        days = self.cleaned_data["days"] or DEFAULT_DAYS
        first = self.cleaned_data["from"] or date.fromordinal(max(1, last.toordinal() - days + 1))
        self.period = Period(first, last, self.zone)
        if self.period.length < 1:
            self.add_error("from", "must be no later than “to”, which is today unless given")
        elif self.period.length > MAX_DAYS:
            self.add_error("from", f"makes the period {self.period.length:,} days long; the limit is {MAX_DAYS}")
