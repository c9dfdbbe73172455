"""The section on the inbox and on a session's page, its JSON, and its thresholds."""

import json
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.template.loader import render_to_string
from django.utils import timezone

from dashboard.actions import decisions
from dashboard.automation.enforcing import DEADLINE
from dashboard.store.attention.items import clear_items
from dashboard.store.models import AttentionItem, AttentionKind, AttentionSettings, AuditEntry, ToolRequest
from dashboard.web.attention import live
from dashboard.web.sessions.views import SessionListView
from tests.support.events import ask, confirm, discover, store
from tests.web.attention.items import item, press
from tests.web.live.test_catching_up import Page
from tests.web.reading import query_count, words


@pytest.fixture(autouse=True)
def _session(db):
    discover(title="Deploy")


def rows(client, address="/"):
    return client.get(address).text.count('class="attention-row"')


def test_the_section_is_absent_and_the_inbox_clear_only_while_nothing_is_open(approver):
    def empty_inbox():
        return render_to_string("inbox/empty.html", {"status_bar": SimpleNamespace(sync={"is_trusted": True})})

    raised = item(event_id="sevt_1")
    page = approver.get("/").text
    assert "Needs attention 1 The token has expired. Failed since" in words(page)
    assert 'href="/sessions/sesn_1/?event=sevt_1"' in page
    assert "Nothing waits" not in empty_inbox()
    clear_items(raised.key)
    assert "Needs attention" not in approver.get("/").text
    assert "Nothing waits" in empty_inbox()


def test_a_viewer_sees_every_kind_as_text_and_no_controls(viewer):
    for kind in AttentionKind:
        raised = item(kind, None if kind == "not_started" else "sesn_1", "<b>bold</b>")
    page = viewer.get("/").text
    assert page.count("&lt;b&gt;bold") == len(AttentionKind)
    assert "/attention/" not in page
    assert press(viewer, "acknowledge", raised).status_code == 403


def test_many_items_take_no_more_queries_and_one_cause_takes_one_row(approver):
    item(cause="token")
    few = query_count(approver, "/")
    for number in range(20):
        discover(f"sesn_x{number}")
        item(session_id=f"sesn_x{number}", cause="token")
    assert query_count(approver, "/") == few
    assert rows(approver) == 1
    assert "21 sessions" in approver.get("/").text


def test_rows_past_the_limit_are_counted(approver, monkeypatch):
    monkeypatch.setattr(live, "MAX_ROWS", 1)
    item(), item(), item("repeating", summary="It loops.")
    page = words(approver.get("/").text)
    assert "Needs attention 3 It loops." in page
    assert "2 more will appear" in page


def test_an_acknowledgement_covers_what_was_shown_and_the_next_person_reads_it(approver, admin):
    shown, later = [item(cause="token"), item(cause="token")], item(cause="token")
    assert [press(approver, "acknowledge", *shown, note="Rotating it").status_code for _ in range(2)] == [200, 200]
    assert list(AttentionItem.objects.open(timezone.now())) == [later]
    entries = AuditEntry.objects.filter(action="attention.acknowledged", session_id="sesn_1")
    assert [entry.details["note"] for entry in entries] == ["Rotating it"] * 2
    assert "approver has already acknowledged" in press(admin, "acknowledge", *shown, note="Mine").text
    for address in ("/", "/sessions/sesn_1/", "/audit/"):
        assert "Rotating it" in admin.get(address).text


def test_an_open_page_gets_only_changed_rows_and_a_snooze_ends_by_itself(approver, monkeypatch):
    snoozed, _ = item(), item()
    page = Page(live.AttentionView(can_decide=True), ())
    assert page.catch_up() == ""
    press(approver, "snooze-hour", snoozed)
    assert "Snoozed by approver" in words(page.catch_up())
    (row,) = page.ids("attention-", removed=True)
    later = timezone.now() + timedelta(minutes=61)
    monkeypatch.setattr(timezone, "now", lambda: later)
    page.catch_up()
    assert set(page.ids("attention-")) == {row, "attention-heading", "attention-footer"}


def test_the_filters_narrow_the_section_and_the_json(approver, api):
    discover("sesn_2", environment_id="env_prod", metadata={"team": "a:b"})
    _, wanted = item(), item("silent", "sesn_2")
    assert rows(approver) == 2
    assert rows(approver, "/sessions/sesn_2/") == 1
    for query in (
        {"environment_id": "env_prod"},
        {"metadata": "team:a:b"},
        {"kind": "silent"},
        {"session_id": "sesn_2"},
    ):
        assert [row["id"] for row in api.rows("/attention", **query)] == [wanted.pk]
    assert rows(approver, "/?environment_id=env_prod") == rows(approver, "/?metadata=team:a:b") == 1
    assert len(api.rows("/attention", limit=1)) == 2
    assert {api.get("/attention", **bad).status_code for bad in ({"kind": "odd"}, {"metadata": "team"})} == {422}


def test_json_acknowledges_and_snoozes(api):
    route, hour = f"/attention/{item().pk}/acknowledge", timedelta(hours=1)
    for bad in ({"until": (timezone.now() - hour).isoformat()}, {"until": "2099-01-01T00:00"}, {"note": "x" * 1001}):
        assert api.post(route, bad).status_code == 422
    assert api.post(route, {"until": (timezone.now() + hour).isoformat()}).json()["snoozed_until"]
    assert api.rows("/attention") == []
    assert api.post(route, {"note": "Known"}).json()["note"] == "Known"
    assert api.post(route, {}).status_code == 409
    assert {api.post(f"/attention/{each}/acknowledge", {}).status_code for each in (0, "x", 10**30)} == {404}


def test_the_metric_counts_open_items_by_kind(api):
    item(), item(), clear_items(item("silent").key)
    metrics = api.client.get("/metrics").text
    assert 'threadboard_attention_items{kind="failed"} 2.0' in metrics
    assert 'threadboard_attention_items{kind="silent"} 0.0' in metrics


def test_a_session_says_that_the_deadline_denied_a_call_when_no_item_does(viewer):
    store("sesn_1", asked := ask())
    decisions.decide(DEADLINE, "sesn_1", asked["id"], "deny")
    ToolRequest.objects.update(delivery="accepted", first_sent_at=timezone.now(), sent_event_id="sevt_ours")
    store("sesn_1", confirm(asked, "deny", id="sevt_ours"))
    assert "The deadline denied 1 call" in words(viewer.get("/sessions/sesn_1/").text)


def test_only_an_admin_changes_the_thresholds_and_the_audit_has_what_changed(admin, approver):
    values = {"repeats": 5, "silent_minutes": 15, "budget_percent": 90, "undelivered_seconds": 60}
    values |= {"spending_dollars": "7.50", "guards_repeating": "on"}
    assert approver.post("/thresholds/", values).status_code == 403
    assert admin.post("/thresholds/", values | {"repeats": 1}).status_code == 422
    admin.post("/thresholds/", values)
    assert AttentionSettings.get().guards_repeating
    assert 'value="7.5"' in admin.get("/thresholds/").text
    assert AuditEntry.objects.get(action="thresholds.changed").details == {
        "spending_cents_per_hour": 750,
        "guards_repeating": True,
        "before": {"spending_cents_per_hour": 2500, "guards_repeating": False},
    }


def test_the_list_marks_a_session_while_it_has_an_open_item(viewer):
    discover("sesn_1"), discover("sesn_2")
    wanted = json.loads(viewer.get("/sessions/").context["subscription"])
    view, expired = SessionListView(**wanted["of"]), item("expired")
    marked = view.since(view.read_cursor(wanted["cursor"]), view.head())
    assert ["Needs attention" in row and "session-sesn_1" in row for row in marked.swaps] == [True]
    assert viewer.get("/sessions/").text.count("Needs attention") == 1
    clear_items(expired.key)
    assert ["Needs attention" in row for row in view.since(marked.cursor, view.head()).swaps] == [False]
