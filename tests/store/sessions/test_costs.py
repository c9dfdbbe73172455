from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.store.ingest.snapshots import record_threads
from dashboard.store.sessions.costs import thread_costs
from dashboard.trace.costs import split_cost
from tests.support.events import event, idle, running, store, thread_created

amounts = st.dictionaries(st.sampled_from(["", "a", "b", "c"]), st.integers(0, 500))


def usage(cents):
    return {"list_cost": {"amount": str(cents), "currency": "USD"}}


def costs(total, **reported):
    listed = [
        {"id": name, "parent_thread_id": None if name == "lead" else "lead", "usage": usage(cents)}
        for name, cents in reported.items()
    ]
    record_threads("sesn_1", listed, timezone.now())
    session = store("sesn_1", event("session.usage", usage=usage(total)))
    return thread_costs(session, session.threads.all())


@settings(derandomize=True)
@given(st.integers(0, 1000), amounts, amounts)
def test_the_parts_add_up_and_a_subagents_exact_part_is_its_report(total, reported, work):
    parts = split_cost(total, reported, work)
    assert sum(part.cents for part in parts.values()) == total
    assert all(part.cents >= 0 for part in parts.values())
    assert all(part.is_estimate or part.cents == reported[key] for key, part in parts.items() if key)


def test_working_threads_share_what_is_unreported_by_their_tokens(db):
    for name, tokens in (("big", 3000), ("small", 1000)):
        store("sesn_1", thread_created(name), running(name))
        store("sesn_1", event("span.model_request_end", model_usage={"output_tokens": tokens}), log=name)
    assert costs(100, lead=15, done=5) == {"": (15, False), "done": (5, False), "big": (60, True), "small": (20, True)}


def test_running_time_is_the_coordinators_even_beside_a_thread_that_cost_nothing(db):
    store("sesn_1", thread_created("free"), idle(thread="free"))
    assert costs(12, lead=9, free=0) == {"": (12, False), "free": (0, False)}


def test_a_subagent_whose_log_is_missing_still_gets_a_part(db):
    store("sesn_1", event("span.model_request_end", model_usage={"output_tokens": 9}), thread_created("unread"))
    assert costs(10) == {"": (5, True), "unread": (5, True)}
