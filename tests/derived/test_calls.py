import pytest

from dashboard.derived.writes import may_write
from dashboard.store.archive import retention
from dashboard.store.calls import progress
from dashboard.store.models import Backlog, Session, ToolCall
from tests.derived.history import S, store_history
from tests.support.deriving import catch_up
from tests.support.events import ask, call, custom_call, event, idle, own_copy, result, store, thread_created

pytestmark = pytest.mark.django_db


def listed(*columns):
    catch_up()
    return list(ToolCall.objects.order_by("position").values_list(*columns))


def test_each_call_has_its_outcome_and_decider():
    ids = store_history()
    rows = {row[0]: row[1:] for row in listed("call_id", "outcome", "decider_type", "decider_name", "seconds")}
    policy = "policy", "the agent's policy"
    assert len(rows) == ToolCall.objects.count() == len(ids)
    assert {name: rows[call_id] for name, call_id in ids.items()} == {
        "read": ("ok", *policy, 0.001),
        "failed": ("failed", *policy, 0.001),
        "refused": ("denied", *policy, None),
        "edit": ("ok", "user", "admin1", 0.001),
        "denied": ("denied", "user", "admin1", None),
        "by_rule": ("ok", "rule", "Git reads", 0.001),
        "outside": ("ok", "outside", "outside Threadboard", 0.001),
        "cut_off": ("interrupted", *policy, None),
        "cancelled": ("interrupted", "", "", None),
        "waiting": ("open", "", "", None),
        "at_work": ("open", *policy, None),
    }


def test_a_listed_call_follows_later_events():
    created = thread_created("sthr_a", "tester")
    store(S, first := call(thread="sthr_a"), call())
    assert listed("outcome", "agent_name") == [("open", ""), ("open", "lead")]
    store(S, result(first))
    assert listed("outcome") == [("ok",), ("open",)]
    store(S, created, event("session.status_terminated"))
    assert listed("outcome", "agent_name") == [("ok", "tester"), ("interrupted", "lead")]
    assert progress.behind() == (0, 0)


def test_a_call_with_another_id_in_each_log_is_listed_once():
    asked = ask(thread="sthr_a")
    store(S, own_copy(asked) | {"id": "sevt_own"}, log="sthr_a")
    assert listed("call_id") == [("sevt_own",)]
    store(S, asked)
    assert listed("call_id") == [(asked["id"],)]


def test_a_session_with_more_calls_than_one_transaction_takes_is_listed_whole():
    store(S, *(call() for _ in range(450)))
    assert len(listed("call_id")) == 450


def test_retention_removes_the_calls(settings):
    store(S, done := call(), result(done), idle())
    assert listed("call_id")
    settings.THREADBOARD_RETENTION_DAYS = 1
    Session.objects.update(backlog=Backlog.NOTHING, woke_at=None, active_at="2020-01-01T00:00:00Z")
    while retention.prune_some():
        pass
    assert listed("call_id") == []


@pytest.mark.parametrize(
    ("script", "writes"),
    [
        ("cd /app && grep -rn x . 2>/dev/null | head -5", False),
        ("git -C app log --oneline; sed -n 1,5p a.py", False),
        ("sudo cat $(find . -name x)", False),
        ("sed -i s/a/b/ a.py", True),
        ("echo x > a", True),
        ("cat $(rm a)", True),
        ("find . -exec rm {} +", True),
        ("git commit -m x", True),
        ("git diff --output=a", True),
        ("bash deploy.sh", True),
        ("./cat a", True),
        ("ls 'unclosed", True),
        ("ls \0\ud800 > a", True),
    ],
    ids=ascii,
)
def test_a_script_writes_unless_it_is_known_only_to_read(script, writes):
    assert may_write(call(input={"command": script})) is writes


def test_only_the_built_in_readers_count_as_reading():
    calls = call("read"), call("write"), custom_call("read"), call("read", type="agent.mcp_tool_use"), call(input=7)
    assert list(map(may_write, calls)) == [False, True, True, True, True]
