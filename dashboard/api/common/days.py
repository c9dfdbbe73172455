from datetime import date
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, Field

from dashboard.store.days import Days, read_zone

_ZoneName = Annotated[str, AfterValidator(lambda name: read_zone(name).key)]


class DaysQuery(BaseModel):
    first_day: date | None = Field(None, alias="from", description="The first day.")
    last_day: date | None = Field(None, alias="to", description="The last day.")
    tz: _ZoneName = Field("UTC", description="The IANA time zone of those days.")

    def days(self) -> Days:
        return Days(self.first_day, self.last_day, ZoneInfo(self.tz))
