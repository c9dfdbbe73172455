import re
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from dashboard.store.models import ToolRequest
from dashboard.store.statistics.decisions import Waits
from dashboard.web.reports.charts import Column, Part, column_chart
from dashboard.web.templatetags.figures import compact, span
from tests.support.deriving import catch_up
from tests.support.events import START, ask, call, confirm, custom_call, discover, event, message, result, store
from tests.web.reading import link, query_count, words

MARCH = "/overview/?from=2026-03-01&to=2026-03-31"


def at(**later):
    return {"processed_at": (START + timedelta(**later)).isoformat()}


def money(cents):
    return {"amount": str(cents), "currency": "USD"}


def usage(cents, **later):
    return event("session.usage", usage={"list_cost": money(cents)}, **at(**later))


def read(client, address=MARCH):
    catch_up()
    return words(client.get(address).text)


def test_cost_falls_on_the_day_it_was_spent_and_adds_up_to_the_sessions(viewer):
    discover("sesn_1", usage={"list_cost": money(1000)})
    store("sesn_1", usage(100, hours=1), usage(150, hours=2), usage(400, days=1), message(**at(days=3)))
    discover("sesn_2", agent={"name": "a&b"}, usage={"list_cost": money(25)})

    page = read(viewer)
    assert "Cost $10.25" in page
    assert "Thu 5 Mar 2026 $6.00 Tue 3 Mar 2026 $2.50 Mon 2 Mar 2026 $1.75" in page
    assert "lead 1 98% $10.00 a&b 1 2% $0.25" in page
    assert link(viewer.get(MARCH).text, "<bdi>a&amp;b").startswith("/sessions/?agent=a%26b")
    assert "Cost $2.50 at list price Before: $1.75 Sessions 1" in read(
        viewer, "/overview/?from=2026-03-03&to=2026-03-04"
    )


def test_a_denial_is_not_a_failure_and_a_copy_is_not_a_second_call(viewer):
    failed, denied, forbidden = call(input={"evaluated_permission": "deny"}), ask(), call(permission="deny")
    store("sesn_1", failed, denied, forbidden, call(), call("read"), confirm(denied, "deny"))
    store("sesn_1", *(result(each, is_error=True) for each in (failed, denied, forbidden)))
    store("sesn_1", failed, log="sthr_1")

    catch_up()
    page = viewer.get(MARCH).text
    assert "Tool calls 5 1 failed, 2 denied" in words(page)
    assert "Rate bash 4 1 50% A tool's name" in words(page)


def test_time_to_decision_counts_people_and_not_programs(viewer):
    for seconds in (5, 20, 30, 40, 4000):
        asked = ask(**at(hours=1))
        store("sesn_1", asked, confirm(asked, **at(hours=1, seconds=seconds)))
    custom, ours = custom_call(**at(hours=1)), asked
    store("sesn_1", custom, result(custom, **at(hours=2)), ask(**at(hours=3)))
    decided = {"answered_here": True, "decider_type": "user", "decided_at": START + timedelta(hours=2)}
    ToolRequest.objects.filter(call_id=ours["id"]).update(**decided)

    catch_up()
    page = viewer.get(MARCH).text
    assert "Time to decision 30s median, p90 1h " in words(page)
    assert "bash 5 30s 1h " in words(page)
    assert "&lt; 10s: 1, &lt; 1m: 3, &lt; 5m: 0, &lt; 30m: 0, &lt; 2h: 1, Longer: 0" in page


def test_a_preset_ends_today(viewer):
    discover("sesn_1")
    assert "No sessions in this period" in read(viewer, "/overview/?from=2020-01-01&to=2020-01-01")
    store("sesn_1", usage(7) | {"processed_at": (timezone.now() - timedelta(days=3)).isoformat()})
    assert "Cost $0.07" in read(viewer, "/overview/?days=7")
    assert "No sessions in this period" in read(viewer, "/overview/?days=1")


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("from=yesterday", "“from” must be a date"),
        ("days=many", "“days” must be a whole number from 1 to 366"),
        ("days=99999999999", "from 1 to 366"),
        ("days=0", "from 1 to 366"),
        ("from=2026-03-02&to=2026-03-01", "no later than “to”"),
        ("from=9999-01-01", "which is today"),
        ("from=2020-01-01&to=2026-01-01", "the limit is 366"),
    ],
)
def test_a_bad_period_is_refused_with_its_reason(viewer, query, reason):
    response = viewer.get(f"/overview/?{query}")
    assert response.status_code == 400
    assert reason in response.text


def test_a_period_may_end_on_the_first_day_of_the_calendar(viewer):
    assert "No sessions in this period" in read(viewer, "/overview/?to=0001-01-01")


def test_many_agents_share_one_layer_and_cost_no_more_queries(viewer):
    def add(number):
        discover(f"sesn_{number}", agent={"name": f"<i>{number}"})
        asked = ask(f"<i>{number}")
        store(f"sesn_{number}", asked, confirm(asked), result(asked, is_error=True), usage(100, days=1))

    add(0)
    few = query_count(viewer, MARCH)
    for number in range(1, 11):
        add(number)
    assert query_count(viewer, MARCH) == few
    catch_up()
    page = viewer.get(MARCH).text
    assert "3 Mar, Other agents: $3.00" in page
    assert "<i>" not in page


@given(st.lists(st.floats(0, 1000), min_size=1))
def test_nine_in_ten_waits_are_within_the_p90_and_each_is_in_one_bucket(seconds):
    waits = Waits(seconds)
    assert sum(wait < waits.p90 for wait in seconds) * 10 < len(seconds) * 9
    assert sum(wait <= waits.p90 for wait in seconds) * 10 >= len(seconds) * 9
    assert sum(waits.histogram([10, 60])) == len(seconds)


@given(st.lists(st.lists(st.integers(0, 10**15), max_size=3), min_size=1))
def test_bars_stay_inside_a_chart_that_has_few_labels(values):
    chart = column_chart("", [Column("", [Part(value, "", "") for value in column]) for column in values], str)
    assert all(bar.y >= 0 and bar.y + bar.height <= 100.01 and 0 <= bar.x <= 100 - bar.width for bar in chart.bars)
    assert 2 <= len(chart.levels) <= 5
    assert 1 <= len(chart.labels) <= 4


@given(st.floats(0, 1e9), st.integers(0, 10**11))
def test_figures_stay_short(seconds, number):
    assert re.fullmatch(r"[\d.]+(ms|s|m|h|d)( \d\d?[hms])?", span(seconds))
    assert re.fullmatch(r"[\d.]{1,4}[kMB]?", compact(number))
