"""The overview's figures, against a plain count of the events."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.store.archive import retention
from dashboard.store.archive.undo import ImportUndo
from dashboard.store.calls import progress
from dashboard.store.database.transactions import writing
from dashboard.store.models import Backlog, CallCount, Credit, Session, Spending
from dashboard.store.sessions.scope import Scope
from dashboard.store.statistics.period import Period
from dashboard.store.statistics.rollups import Recount
from dashboard.store.statistics.spending import rises, spending_by_agent
from dashboard.store.statistics.tools import tools_in_period
from tests.support.deriving import catch_up
from tests.support.events import call, discover, event, result, store, thread_created

pytestmark = pytest.mark.django_db

FIRST = datetime(2026, 4, 3, tzinfo=UTC)
"""Two days later the clocks go back: in Santiago at midnight, and on Lord Howe by half an hour."""
ZONES = ["UTC", "Asia/Kathmandu", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"]
APRIL = Period(date(2026, 4, 1), date(2026, 4, 30))

moments = st.integers(0, 4 * 96).map(lambda quarters: FIRST + timedelta(minutes=15 * quarters))
steps = st.tuples(
    moments | moments.map(lambda moment: moment - timedelta.resolution),
    st.sampled_from("ab"),
    st.sampled_from(["bash", "read"]),
    st.sampled_from(["ok", "failed", "denied"]),
    st.integers(0, 99),
    st.booleans(),
)


def spent(cents, moment=FIRST):
    cost = {"amount": str(cents), "currency": "USD"}
    return event("session.usage", usage={"list_cost": cost}, processed_at=moment.isoformat())


def assert_counted(history, period, scope):
    costs, tools = {}, Counter()
    for moment, name, tool, outcome, cents, _ in history:
        if period.first <= period.day_of(moment) <= period.last and scope.includes(f"env_{name}", {"team": name}):
            tools.update([(tool, "calls"), (tool, outcome)])
            if cents:
                costs.setdefault(name, Counter())[period.day_of(moment)] += cents
    assert spending_by_agent(period, scope, Credit.SESSION) == costs
    by_thread = spending_by_agent(period, scope, Credit.THREAD)
    assert sum(by_thread.values(), Counter()) == sum(costs.values(), Counter())
    assert set(tools_in_period(period, scope)) == {
        (tool, tools[tool, "calls"], tools[tool, "failed"], tools[tool, "denied"]) for tool, _ in tools
    }


@settings(max_examples=25)
@given(
    st.lists(steps, max_size=8, unique_by=lambda step: step[0]).map(sorted),
    st.sampled_from(ZONES),
    st.integers(2, 5),
    st.integers(0, 4),
    st.sampled_from([Scope(), Scope("env_a"), Scope(metadata=(("team", "b"),))]),
)
def test_rollups_equal_a_count_of_the_events_whenever_they_are_filled(history, zone, day, more_days, scope):
    Session.objects.all().delete()
    for name in "ab":
        discover(name, agent={"name": name}, environment_id=f"env_{name}", metadata={"team": name})
    store("a", thread_created("sthr_1"))
    totals, results = Counter(), []
    for moment, name, tool, outcome, cents, is_filled_now in history:
        totals[name] += cents
        made = call(tool, permission="deny" if outcome == "denied" else "allow", processed_at=moment.isoformat())
        store(name, made, spent(totals[name], moment))
        results.append((name, result(made, is_error=outcome != "ok", processed_at=f"{APRIL.last}T00:00:00Z")))
        if is_filled_now:
            catch_up()
    for name, late in results:
        store(name, late)
    period = Period(date(2026, 4, day), date(2026, 4, day + more_days), ZoneInfo(zone))

    catch_up()
    assert_counted(history, period, scope)
    CallCount.objects.update(calls=99)
    Spending.objects.update(cents=99)
    progress.ask_for_rebuild()
    catch_up()
    assert_counted(history, period, scope)


def test_a_slow_process_does_not_overwrite_a_newer_count():
    store("sesn_1", spent(100))
    slow = Recount.of(progress.changed_sessions(), [])
    store("sesn_1", spent(250, FIRST + timedelta(seconds=1)))
    catch_up()
    with writing():
        slow.save(["sesn_1"])
    assert spending_by_agent(APRIL, Scope(), Credit.SESSION)["lead"].total() == 250


def test_an_import_that_is_undone_leaves_the_earlier_figures():
    store("sesn_1", call("read", processed_at=FIRST.isoformat()), spent(100))
    Session.objects.update(imported=True)
    catch_up()
    undo = ImportUndo(Session.objects.get())
    store("sesn_1", call(processed_at=FIRST.isoformat()), spent(250, FIRST + timedelta(hours=1)))
    catch_up()
    assert len(tools_in_period(APRIL, Scope())) == 2
    undo.restore()
    catch_up()
    assert tools_in_period(APRIL, Scope()) == [("read", 1, 0, 0)]
    assert spending_by_agent(APRIL, Scope(), Credit.SESSION)["lead"].total() == 100


def test_retention_takes_a_sessions_rollups_with_it(settings):
    store("sesn_1", call(), spent(100))
    catch_up()
    assert (Spending.objects.count(), CallCount.objects.count()) == (2, 1)
    settings.THREADBOARD_RETENTION_DAYS = 1
    Session.objects.update(backlog=Backlog.NOTHING, behind_since=None, woke_at=None)
    while retention.prune_some():
        pass
    assert (Spending.objects.count(), CallCount.objects.count()) == (0, 0)


@given(st.dictionaries(st.integers(0, 9), st.integers(0, 999)), st.integers(0, 999), st.integers(0, 9))
def test_the_rises_always_add_up_to_the_cost(totals, cost, last_quarter):
    parts = [cents for _, cents in rises(totals, cost, last_quarter)]
    assert sum(parts) == cost
    assert all(cents > 0 for cents in parts)
