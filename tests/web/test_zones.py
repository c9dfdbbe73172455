from datetime import UTC, date, datetime, timedelta
from itertools import product
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dashboard.store.days import end_of, start_of
from tests.support.events import discover
from tests.web.reading import link, words

EVENING = datetime(2026, 2, 13, 2, 30, tzinfo=UTC)
TWELFTH = "from=2026-02-12&to=2026-02-12"
PAGES = ["/sessions/", "/overview/", "/audit/", "/audit/export.csv", "/api/v1/sessions", "/api/v1/audit"]


@pytest.fixture
def viewer(viewer, api):
    """Reads both pages and JSON."""
    viewer.defaults["HTTP_AUTHORIZATION"] = f"Bearer {api.token}"
    return viewer


@pytest.fixture
def evening(db):
    times = dict.fromkeys(("created_at", "updated_at"), EVENING.isoformat())
    discover("sesn_1", title="Evening job", usage={"list_cost": {"amount": "716", "currency": "USD"}}, **times)


@pytest.mark.parametrize(("page", "sign"), [("/sessions/", "Evening job"), ("/overview/", "$7.16")])
def test_a_day_is_the_links_or_else_the_readers(viewer, evening, page, sign):
    assert sign not in viewer.get(f"{page}?{TWELFTH}").text
    assert sign in viewer.get(f"{page}?{TWELFTH}&tz=America/New_York").text
    viewer.cookies["threadboard_zone"] = "America/New_York"
    assert sign in viewer.get(f"{page}?{TWELFTH}").text
    elsewhere = viewer.get(f"{page}?{TWELFTH}&tz=Asia/Katmandu").text
    assert sign not in elsewhere
    assert 'name="tz" value="Asia/Katmandu"' in elsewhere


def test_links_carry_the_zone_and_a_reader_elsewhere_is_told(viewer, evening):
    viewer.cookies["threadboard_zone"] = "America/New_York"
    address = link(viewer.get(f"/overview/?{TWELFTH}").text, "<bdi>lead")
    assert "Days in" not in viewer.get(address).text
    viewer.cookies["threadboard_zone"] = "Asia/Tokyo"
    page = words(viewer.get(address).text)
    assert "Evening job" in page
    assert "Days in America/New_York" in page


def test_json_days_are_in_utc_unless_a_zone_is_given(viewer, evening):
    viewer.cookies["threadboard_zone"] = "America/New_York"
    assert "sesn_1" not in viewer.get(f"/api/v1/sessions?{TWELFTH}").text
    assert "sesn_1" in viewer.get(f"/api/v1/sessions?{TWELFTH}&tz=America/New_York").text


@pytest.mark.parametrize("page", PAGES)
def test_a_bad_zone_is_refused_with_an_example(viewer, page):
    for zone in ("Mars/Olympus", "../../etc", "America", "%00"):
        response = viewer.get(f"{page}?tz={zone}")
        assert response.status_code == (422 if page.startswith("/api") else 400)
        assert "must be an IANA time zone, such as America/New_York" in response.text


@pytest.mark.parametrize("page", PAGES)
def test_the_ends_of_the_calendar_work_in_any_zone(viewer, page):
    for day, zone in product(("0001-01-01", "9999-12-31"), ("Pacific/Kiritimati", "Etc/GMT+12")):
        assert viewer.get(f"{page}?from={day}&to={day}&tz={zone}").status_code == 200


@given(st.dates(date(2020, 1, 1), date(2030, 1, 1)), st.timezones())
@example(date(2026, 4, 4), ZoneInfo("America/Santiago"))  # Its last hour comes twice.
@example(date(2026, 9, 6), ZoneInfo("America/Santiago"))  # It has no midnight.
@example(date(2026, 11, 1), ZoneInfo("America/Havana"))  # It has two.
def test_a_day_holds_exactly_the_moments_that_show_its_date(day, zone):
    start, end, tick = start_of(day, zone), end_of(day, zone), timedelta.resolution
    dates = [moment.astimezone(zone).date() for moment in (start - tick, start, end, end + tick)]
    assert dates == [day - timedelta(days=1), day, day, day + timedelta(days=1)]
