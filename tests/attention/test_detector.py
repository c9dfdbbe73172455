"""Items come and go with what ingest stores."""

import json
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.actions import decisions
from dashboard.actions.access import people
from dashboard.attention import spending
from dashboard.attention.detector import Detector
from dashboard.automation.enforcing import DEADLINE
from dashboard.store.models import AttentionItem, AttentionSettings, Follower, Rule, Session, ToolRequest, Workspace
from tests.attention.building import S, error, loop, step, usage
from tests.support import recordings
from tests.support.events import ask, call, confirm, discover, event, idle, message, running, thread_created

CHILD = "sthr_1"


def deny(glob):
    Rule.objects.create(name="No pushes", action="deny", tool="bash", raw_input=json.dumps({"command": glob}))


def budget(cents):
    return event("session.updated", budget={"max_list_cost": {"amount": str(cents)}})


def test_a_loop_is_one_item_however_long_it_runs_and_clears_when_it_ends(world):
    world.store(running(), thread_created(CHILD), running(CHILD))
    world.store(*loop(4), log=CHILD)
    assert world.items() == []
    world.store(*step(), log=CHILD)
    [item] = world.items()
    assert (item.kind, item.thread_id) == ("repeating", CHILD)
    assert item.summary == "reviewer keeps repeating bash “pytest”, which has failed the same way 5 times or more."
    for _ in range(3):
        world.restart()
        world.store(*loop(30), log=CHILD)
        list(Detector("us").steps())
        assert world.items() == [item]
    world.store(*step(output="1 passed", is_error=False), log=CHILD)
    assert world.items() == []


def test_a_loop_is_counted_across_a_restart(world):
    world.store(running(), *loop(3))
    world.items()
    world.restart()
    world.store(*loop(2))
    assert world.kinds() == ["repeating"]


def test_an_acknowledged_episode_stays_away_and_a_new_one_comes(world):
    world.store(running(), *loop())
    world.items()
    AttentionItem.objects.update(acknowledged_at=world.now)
    world.store(*loop())
    world.restart()
    assert world.items() == []
    world.store(idle(), running(), *loop())
    assert world.kinds() == ["repeating"]
    assert AttentionItem.objects.uncleared().count() == 1


def test_silence_needs_every_thread_to_be_quiet(world):
    world.store(running(), thread_created(CHILD), running(CHILD))
    world.wait(minutes=14)
    world.store(last := message(), log=CHILD)
    world.wait(minutes=14)
    assert world.items() == []
    world.wait(minutes=1)
    assert [(item.kind, item.event_id) for item in world.items()] == [("silent", last["id"])]
    world.store(message())
    assert world.items() == []


@pytest.mark.parametrize(
    "excuse",
    [
        lambda world: world.store(ask()),
        lambda world: world.store(idle()),
        lambda world: Session.objects.update(behind_since=world.now),
        lambda world: Session.objects.update(problem="The API answered 500."),
        lambda world: Workspace.objects.create(pk=1, problem="The API is unreachable."),
        lambda world: Follower.objects.all().delete(),
    ],
)
def test_a_session_that_waits_or_cannot_be_read_is_not_silent(world, excuse):
    world.store(running())
    excuse(world)
    world.wait(hours=1)
    assert world.items() == []


def test_a_new_threshold_applies_at_once(world):
    world.store(running())
    world.wait(minutes=3)
    assert world.items() == []
    AttentionSettings.objects.update(silent_minutes=2)
    assert world.kinds() == ["silent"]


def test_only_a_lasting_wait_for_a_tool_is_blocked(world):
    world.store(running(), called := call(), idle(called))
    assert world.items() == []
    world.wait(minutes=1)
    assert world.kinds() == ["blocked"]
    world.store(running())
    assert world.items() == []


def test_fast_spending_is_one_episode_and_slow_spending_is_none(world):
    for hour in range(1, 6):
        world.wait(hours=1)
        world.store(usage(hour * 2000))
        assert world.items() == []
    world.wait(minutes=5)
    world.store(usage(11_000))
    [item] = world.items()
    world.restart()
    world.store(usage(15_000))
    assert world.items() == [item]
    world.wait(minutes=61)
    assert world.items() == []


def test_spending_that_only_the_session_list_shows_is_remembered_across_a_restart(world):
    world.wait(days=1)
    for cents, kinds in [(5000, []), (7000, []), (7600, ["spending"])]:
        world.store(message())
        Session.objects.update(cost_cents=cents)
        world.restart()
        assert world.kinds() == kinds
        world.wait(minutes=10)


def test_an_expensive_session_that_wakes_is_not_spending(world):
    world.store(running(), usage(9000), idle())
    world.wait(days=2)
    world.store(running(), usage(9100))
    assert world.items() == []


@given(st.integers(0, 10_000), st.lists(st.integers(1, 500), min_size=1, max_size=30))
def test_an_even_rate_is_measured_whenever_it_is_sampled(per_hour, gaps):
    minutes = [sum(gaps[:count]) + 60 for count in range(1, len(gaps) + 1)]
    samples = [(0, 0), *((at * spending.HOUR // 60, at * per_hour // 60) for at in minutes)]
    assert abs(spending.rise(samples, [], samples[-1][0]) - per_hour) <= 2


def test_a_budget_nears_runs_out_and_is_raised(world):
    world.store(running(), budget(1000), usage(899))
    assert world.items() == []
    world.store(usage(900))
    assert world.kinds() == ["spending"]
    world.store(usage(1010), idle(reason="budget_reached"))
    assert world.kinds() == ["out_of_budget"]
    world.store(budget(5000), running())
    assert world.items() == []


def test_failures_from_one_cause_are_grouped_and_each_clears_with_its_retry(world):
    for number in range(14):
        failure = error(f"The token has expired (request id: req_{number}).")
        world.store(running(), failure, idle(reason="retries_exhausted"), session=f"sesn_{number}")
    world.store(running(), error("No credit.", "billing_error"), idle(reason="retries_exhausted"), session="sesn_x")
    *expired, other = world.items()
    assert (len(expired), len({item.cause for item in expired})) == (14, 1)
    assert (other.summary, other.cause == expired[0].cause) == ("It failed: No credit.", False)
    world.store(running())
    assert len(world.items()) == 14
    world.store(error("Again."), idle(reason="retries_exhausted"))
    assert len(world.items()) == 15


def test_a_failed_subagent_outlasts_its_coordinators_turn(world):
    world.store(running(), thread_created(CHILD), running(CHILD))
    world.store(failure := error("No credit."), idle(reason="retries_exhausted"), log=CHILD)
    world.store(idle())
    [item] = world.items()
    assert (item.summary, item.event_id) == ("The subagent reviewer failed: No credit.", failure["id"])
    world.store(running(), running(CHILD))
    assert world.items() == []


def test_a_decision_is_undelivered_until_it_arrives_and_the_deadlines_denial_stays(world):
    world.store(running(), asked := ask(input={"command": "git push"}), other := ask(), idle(asked, other))
    decisions.decide(DEADLINE, S, asked["id"], "deny", "Late")
    decisions.decide(people.COMMAND_LINE, S, other["id"], "deny", "Late")
    assert world.items() == []
    world.wait(minutes=1)
    assert world.kinds() == ["undelivered"] * 2
    ToolRequest.objects.update(delivery="accepted", first_sent_at=world.now)
    world.store(confirm(asked, "deny", deny_message="Late"), confirm(other, "deny", deny_message="Late"), idle())
    assert [item.summary for item in world.items()] == [
        "Nobody answered in time, so the deadline denied bash “git push”."
    ]


@pytest.mark.parametrize(
    ("command", "permission", "kinds"),
    [
        ("cd /repo && git push -f 2>&1 | tail", "allow", ["unasked"]),
        ("sudo /usr/bin/g'i't push", "allow", ["unasked"]),
        ("git status", "allow", []),
        ("echo git push", "allow", []),
        ("git push", "ask", []),
        ("git push", "deny", []),
    ],
)
def test_a_call_is_unasked_if_it_ran_and_a_deny_rule_covers_it(world, command, permission, kinds):
    deny("git push*")
    world.store(running(), call(input={"command": command}, permission=permission))
    assert world.kinds() == kinds


def test_a_new_rule_does_not_judge_earlier_calls(world):
    world.store(running(), call(input={"command": "git push"}))
    world.wait(seconds=1)
    deny("git push*")
    assert world.items() == []


def everything_wrong(world):
    deny("pytest*")
    world.store(running(), *loop(), usage(9000), error("No credit."), idle(reason="retries_exhausted"))


def test_history_from_before_the_first_start_raises_nothing(world):
    everything_wrong(world)
    world.wait(hours=2)
    AttentionSettings.objects.update(watching_since=world.now)
    assert world.items() == []


def test_an_import_raises_nothing(world):
    everything_wrong(world)
    Session.objects.update(imported=True)
    assert world.items() == []


def test_what_happened_during_downtime_is_raised(world):
    everything_wrong(world)
    Session.objects.update(follower="", woke_at=None)
    world.now += timedelta(hours=8)
    assert set(world.kinds()) == {"failed", "unasked"}


def test_another_followers_session_is_left_to_it(world):
    everything_wrong(world)
    Session.objects.update(follower="them")
    assert world.items() == []


@recordings.needs_recordings
def test_real_traffic_raises_nothing(world):
    for path in sorted(recordings.FOLDER.glob("*.*l")):
        world.store(*recordings.sdk_calls(path.name, "events.stream"), session=path.stem)
    for path in sorted(recordings.FOLDER.glob("*.sse")):
        world.store(*(frame for frame in recordings.sse_frames(path.name) if "id" in frame), session=path.stem)
    assert world.items() == []
    assert Session.objects.filter(event_count__gt=0).count() == 9


def test_an_old_session_whose_log_is_not_read_yet_is_not_spending(world):
    cost, limit = {"list_cost": {"amount": "9500"}}, {"max_list_cost": {"amount": "10000"}}
    times = {"created_at": world.now - timedelta(hours=3), "updated_at": world.now - timedelta(hours=2)}
    discover(S, usage=cost, budget=limit, **{name: at.isoformat() for name, at in times.items()})
    Session.objects.update(follower="us")
    assert world.items() == []


def test_a_pass_examines_a_few_sessions_in_each_step(world, monkeypatch):
    monkeypatch.setattr("dashboard.attention.detector.MAX_SESSIONS_PER_STEP", 2)
    for number in range(5):
        world.store(running(), *loop(), session=f"sesn_{number}")
    assert len(list(Detector("us").steps())) > 3
    assert AttentionItem.objects.count() == 5
