from datetime import date
from urllib.parse import urlencode

from django.utils import timezone

from dashboard.store.models import Credit
from dashboard.store.statistics.period import Period
from dashboard.web.common.filters import choice_field, number_field
from dashboard.web.common.scope import ScopedFilterForm

DEFAULT_DAYS = 30
MAX_DAYS = 366


class PeriodForm(ScopedFilterForm):
    """The period ends at `to`, or today. It starts at `from`, or is `days` long."""

    days = number_field(MAX_DAYS)
    credit = choice_field(dict(Credit.choices))

    period: Period

    @property
    def credit_chosen(self) -> Credit:
        return Credit(self.cleaned_data.get("credit") or Credit.SESSION)

    def address_of(self, period: Period) -> str:
        """The query string by which any page shows the same days and sessions."""
        days = urlencode({"from": period.first, "to": period.last, "tz": period.zone})
        return "&".join(filter(None, [days, self.scope_address]))

    @property
    def address_without_days(self) -> str:
        """For links to other periods."""
        return self.address_with(**{"from": ""}, to="", days="", tz=self.zone)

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
