from concurrent.futures import ThreadPoolExecutor

from dashboard.runtime import urgency
from dashboard.runtime.urgency import giving_way, urgent
from tests.support.waiting import until


def test_a_loop_waits_until_all_urgent_work_has_ended(monkeypatch):
    monkeypatch.setattr(urgency, "MAX_WAIT_SECONDS", 20)
    order = []
    with ThreadPoolExecutor() as pool, urgent():
        with urgent():
            pool.submit(order.extend, giving_way(["first", "second"]))
            until(lambda: urgency._ended._waiters or order)
        until(lambda: urgency._ended._waiters or order)
        order.append("urgent")
    assert order == ["urgent", "first", "second"]


def test_urgent_work_that_never_ends_stops_no_loop():
    with urgent():
        assert list(giving_way(range(100_000))) == list(range(100_000))
