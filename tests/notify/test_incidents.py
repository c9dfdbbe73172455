"""An alert's life: raised, reminded of, and resolved."""

from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.notify import outbox
from dashboard.store.attention.items import clear_items, raise_item
from dashboard.store.models import AttentionItem, Session, ToolRequest
from dashboard.store.models.attention import AttentionKind
from tests.notify.desk import age_alerts, needs_attention
from tests.support.events import ask, confirm, store


def test_a_call_keeps_its_key_through_one_reminder_to_its_end(desk):
    store("sesn_1", asked := ask())
    [raised] = desk.deliver()["alerts"]
    assert (raised["kind"], raised["call_id"], raised["session_ids"]) == ("waiting", asked["id"], ["sesn_1"])
    age_alerts(timedelta(minutes=14))
    assert desk.deliver() is None
    age_alerts(timedelta(minutes=1))
    ToolRequest.objects.update(opened_at=timezone.now() - timedelta(minutes=16), held_by="@temp")
    [reminder] = desk.deliver()["alerts"]
    assert reminder["text"] == (
        "Approval still needed after 16 minutes: lead calls bash in “Fix the build”. It is held by ＠temp."
    )
    age_alerts(timedelta(days=1))
    assert desk.deliver() is None
    store("sesn_1", confirm(asked))
    [resolved] = desk.deliver()["alerts"]
    assert [(each["key"], each["status"], each["severity"]) for each in (raised, reminder, resolved)] == [
        (raised["key"], "firing", "warning"),
        (raised["key"], "firing", "critical"),
        (raised["key"], "resolved", "warning"),
    ]
    assert desk.deliver() is None


def test_reminders_can_be_turned_off(desk, settings):
    settings.THREADBOARD_NOTIFY_REMIND_AFTER = 0
    store("sesn_1", ask())
    desk.deliver()
    age_alerts(timedelta(days=1))
    assert desk.deliver() is None


def test_an_alert_that_never_arrived_is_not_resolved(desk, receiver):
    receiver.status = 503
    store("sesn_1", asked := ask())
    desk.deliver()
    receiver.status = 200
    store("sesn_1", confirm(asked))
    assert desk.deliver() is None


def test_chat_gets_what_is_resolved_late_and_together(desk_for):
    desk = desk_for("mmost://127.0.0.1/token")
    store("sesn_1", *(calls := [ask() for _ in range(3)]))
    desk.deliver()
    for call in calls:
        store("sesn_1", confirm(call))
        assert desk.deliver() is None
    age_alerts(outbox.RESOLVED_DELAY)
    assert desk.deliver()["text"].startswith("Threadboard: 3 resolved")


def test_items_of_one_cause_are_one_incident_that_ends_with_the_last(desk):
    items = [needs_attention(f"sesn_{number}", cause="expired token") for number in range(5)]
    needs_attention("sesn_other", cause="no credit")
    got = desk.deliver()
    group, other = got["alerts"]
    assert (got["title"], len(group["session_ids"])) == ("Threadboard: 6 sessions failed", 5)
    assert group["text"].startswith("5 sessions failed: “Fix the build”")
    assert group["key"] != other["key"]
    items.append(needs_attention("sesn_late", cause="expired token"))
    assert [each["key"] for each in desk.deliver()["alerts"]] == [group["key"]]
    clear_items(*(item.key for item in items[1:]))
    assert desk.deliver() is None
    AttentionItem.objects.filter(pk=items[0].pk).update(acknowledged_at=timezone.now())
    assert [(each["key"], each["status"]) for each in desk.deliver()["alerts"]] == [(group["key"], "resolved")]


def test_an_incident_is_resolved_even_if_its_last_item_was_never_sent(desk, receiver):
    first = needs_attention("sesn_1", cause="same")
    desk.deliver()
    receiver.status = 503
    second = needs_attention("sesn_2", cause="same")
    clear_items(first.key)
    desk.deliver()
    receiver.status = 200
    clear_items(second.key)
    assert desk.deliver()["status"] == "resolved"


def test_a_snoozed_item_alerts_again_when_it_wakes(desk):
    needs_attention("sesn_1", "silent")
    key = desk.deliver()["alerts"][0]["key"]
    AttentionItem.objects.update(snoozed_until=timezone.now() + timedelta(hours=1))
    assert (desk.deliver()["status"], desk.deliver()) == ("resolved", None)
    AttentionItem.objects.update(snoozed_until=timezone.now(), raised_at=timezone.now() - timedelta(days=1))
    assert [(each["key"], each["status"]) for each in desk.deliver()["alerts"]] == [(key, "firing")]


def test_an_old_item_that_reopens_alerts_again(desk):
    item = needs_attention("sesn_1")
    desk.deliver()
    clear_items(item.key)
    assert desk.deliver()["status"] == "resolved"
    AttentionItem.objects.update(cleared_at=None, since=timezone.now() - timedelta(days=1))
    assert desk.deliver()["status"] == "firing"


def test_no_kind_of_item_quotes_its_summary_or_its_cause(desk):
    kinds = set(AttentionKind.values) - {"not_started"}
    for kind in kinds:
        needs_attention("sesn_1", kind, cause="secrets")
    needs_attention("sesn_2", thread_id="sthr_1")
    got = desk.deliver()
    assert {each["kind"] for each in got["alerts"]} == kinds | {"subagent_failed"}
    assert not any(words in str(got) for words in ("secrets", "could not be described"))


def test_a_run_that_did_not_start_is_named(desk):
    raise_item("run", kind="not_started", summary="Deployment “@all” did not start.", since=timezone.now())
    assert desk.deliver()["message"] == "Deployment “＠all” did not start.\nhttps://board.example/"


@pytest.mark.parametrize(("kind", "words"), [("failed", "failed"), ("out_of_budget", "ran out of budget")])
def test_a_session_that_stops_now_is_announced_but_history_is_not(desk, kind, words):
    needs_attention("sesn_old", kind, since=timezone.now() - timedelta(minutes=1))
    for session_id in ("sesn_imported", "sesn_new"):
        needs_attention(session_id, kind)
    Session.objects.filter(pk="sesn_imported").update(imported=True)
    assert desk.deliver()["message"] == f"Session “Fix the build” {words}.\nhttps://board.example/sessions/sesn_new/"
    assert desk.deliver() is None
