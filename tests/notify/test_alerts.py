from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.core.exceptions import ImproperlyConfigured
from django.db.models import F
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.notify import destinations, detection, messages, outbox, service
from dashboard.runtime.environment import Environment
from dashboard.store.audit import Actor
from dashboard.store.models import Alert, Destination, Follower, ToolRequest, Workspace
from tests.notify.receiver import SECRET, Receiver
from tests.support.clients import signed_in
from tests.support.events import ask, confirm, discover, store
from tests.support.outages import fail_once
from tests.support.waiting import until


def test_a_request_is_announced_once_after_its_grace_with_a_link_and_no_input(desk, settings):
    settings.THREADBOARD_NOTIFY_AFTER = 600
    store("sesn_1", asked := ask(input={"command": "deploy now"}))
    assert desk.deliver() is None
    ToolRequest.objects.update(due_at=F("due_at") - timedelta(seconds=600))
    got = desk.deliver()
    assert got["title"] == "Threadboard: 1 request waits"
    assert got["message"].splitlines() == [
        "Approval needed: lead calls bash in “Fix the build”.",
        f"https://board.example/sessions/sesn_1/requests/{asked['id']}/",
    ]
    settings.THREADBOARD_NOTIFY_REMIND_AFTER = 0
    Alert.objects.update(raised_at=timezone.now() - timedelta(days=30))
    detection.forget_old()
    assert desk.deliver() is None


def test_input_is_sent_when_turned_on_and_stays_text(desk, settings):
    settings.THREADBOARD_NOTIFY_INPUT = True
    discover(title="<!channel>\r\nBcc: @everyone")
    store("sesn_1", ask(input={"command": "curl https://evil.example \x00\ud800"}))
    text = desk.deliver()["message"]
    assert "curl https" in text
    assert len(text.splitlines()) == 3
    assert not any(active in text for active in ("<", "@", "evil.example"))


def test_an_alert_that_cannot_be_described_is_still_sent_and_holds_back_no_other(desk, settings):
    settings.THREADBOARD_NOTIFY_INPUT = True
    store("sesn_1", broken := ask(), asked := ask())
    ToolRequest.objects.filter(call_id=broken["id"]).update(raw_call="not JSON")
    text = desk.deliver()["message"]
    assert "could not be described" in text
    assert asked["id"] in text


def test_a_request_answered_just_before_sending_is_not_announced(desk):
    store("sesn_1", asked := ask())
    desk.detector.detect()
    store("sesn_1", confirm(asked))
    assert desk.deliver() is None
    assert Alert.objects.get().is_done


def test_an_alert_is_held_while_a_decision_is_on_its_way_and_sent_if_the_card_comes_back(desk):
    store("sesn_1", asked := ask())
    desk.detector.detect()
    decisions.decide(Actor("user", "approver", role="admin"), "sesn_1", asked["id"], "allow", "")
    assert desk.deliver() is None
    ToolRequest.objects.update(state="pending")
    assert asked["id"] in desk.deliver()["message"]


def test_a_burst_is_one_bounded_message_that_counts_the_rest(desk):
    store("sesn_1", *(ask() for _ in range(60)))
    got = desk.deliver()
    assert got["title"] == "Threadboard: 60 requests wait"
    assert len(got["message"]) <= messages.MAX_BODY_LENGTH
    assert got["message"].endswith(f"And {60 - got['message'].count('/requests/')} more: https://board.example/")
    assert desk.deliver() is None


def test_a_claim_keeps_other_processes_off_until_it_lapses(desk):
    store("sesn_1", ask())
    desk.detector.detect()
    batch = outbox.claim(desk.channel)
    assert outbox.claim(desk.channel) is None
    Destination.objects.update(claimed_until=timezone.now())
    assert outbox.claim(desk.channel) == batch


def test_each_episode_of_blindness_is_announced_once_and_so_is_its_end(desk, settings):
    settings.THREADBOARD_NOTIFY_BLIND_AFTER = 0.05
    assert [desk.deliver() for _ in range(30)] == [None] * 30  # No key is set.
    settings.ANTHROPIC_API_KEY = "sim-key"
    for _ in range(2):
        assert "No follower is running" in until(desk.deliver)["message"]
        assert desk.deliver() is None
        Follower.objects.create(id="one", alive_until=timezone.now() + timedelta(hours=1))
        assert desk.deliver() is None
        Workspace.objects.update_or_create(pk=1, defaults={"synced_at": timezone.now()})
        assert desk.deliver()["title"] == "Threadboard: syncing again"
        Follower.objects.all().delete()


def test_a_failing_destination_is_tried_six_times_and_shown_until_it_works(desk, receiver):
    receiver.status = 503
    store("sesn_1", ask())
    assert [bool(desk.deliver()) for _ in range(7)] == [True] * 6 + [False]
    admin = signed_in("admin")
    assert "Alerts are not reaching" in admin.get("/sessions/").text
    assert "It answered with HTTP 503." in admin.get("/alerts/").text
    receiver.status = 200
    assert "1 of 1 destination took the test" in admin.post("/alerts/test/", follow=True).text
    assert "Alerts are not reaching" not in admin.get("/sessions/").text


def test_a_test_that_arrives_ends_the_pause_between_tries(desk):
    Destination.objects.update(quiet_until=timezone.now() + timedelta(minutes=10))
    store("sesn_1", asked := ask())
    destinations.send_test("admin")
    assert asked["id"] in desk.deliver()["message"]


def test_an_alert_is_not_left_to_be_sent_again_by_one_database_failure(transactional_db, desk, monkeypatch):
    has_failed = fail_once(monkeypatch, outbox, "settle", is_done=False)
    monkeypatch.setattr(service, "CATCH_UP_TIME", timedelta())
    store("sesn_1", asked := ask())

    async def run():
        async with service.alerting():
            await sync_to_async(until)(Alert.objects.filter(is_done=True).exists)

    async_to_sync(run)()
    assert (has_failed(), len(desk.receiver.naming(asked["id"]))) == (True, 1)


def test_an_outage_after_a_restart_is_a_new_incident(transactional_db, desk, receiver, settings, monkeypatch):
    settings.THREADBOARD_NOTIFY_BLIND_AFTER = 0
    problem = "dashboard.store.database.write_check._problem"
    monkeypatch.setattr(problem, "The disk is full.")

    async def run():
        async with service.alerting():
            await sync_to_async(until)(lambda: len(receiver.received) == 1)
        async with service.alerting():
            await sync_to_async(until)(lambda: len(receiver.received) == 2)
            monkeypatch.setattr(problem, "")
            await sync_to_async(until)(lambda: len(receiver.received) == 3)

    async_to_sync(run)()
    first, second, ended = (got["alerts"][0] for got in receiver.received)
    assert first["key"] != second["key"]
    assert (ended["key"], ended["status"]) == (second["key"], "resolved")


def test_only_an_admin_sends_a_test_and_sees_each_outcome_without_the_urls(db, settings, receiver):
    with Receiver(404) as missing:
        settings.THREADBOARD_NOTIFY_URLS = [receiver.url, missing.url, f"nosuch://{SECRET}", receiver.url]
        assert signed_in("approver").post("/alerts/test/", follow=True).status_code == 403
        page = signed_in("admin").post("/alerts/test/", follow=True).text
    assert len(receiver.received) == 1
    assert all(words in page for words in ("1 of 3 destinations", "HTTP 404", "cannot use this URL", "3 (nosuch)"))
    assert SECRET not in page + str(list(Destination.objects.values()))


def test_an_entry_that_is_no_url_is_refused_by_position_alone():
    with pytest.raises(ImproperlyConfigured, match="Entry 2 of URLS") as refusal:
        Environment({"URLS": f"json://host/a,b {SECRET}"}).secret_urls("URLS")
    assert SECRET not in str(refusal.value)


def test_the_demo_ignores_destinations(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("THREADBOARD_NOTIFY_URLS", "json://127.0.0.1")
    assert Environment.for_demo().secret_urls("THREADBOARD_NOTIFY_URLS") == []
