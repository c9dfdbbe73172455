import re

import pytest

from dashboard.store.models import ToolRequest
from dashboard.web.inbox.forms import MAX_AT_ONCE
from tests.support.clients import signed_in
from tests.support.events import ask, confirm, store
from tests.support.memory import with_peak_bytes
from tests.web.reading import buttons, words


def numbers(*calls):
    return [str(ToolRequest.objects.get(call_id=call["id"]).pk) for call in calls]


def results():
    return [request.result for request in ToolRequest.objects.order_by("opened_at")]


@pytest.fixture
def calls(db):
    asked = [ask(input={"command": f"{'x' * 5000} end{number}"}) for number in range(3)]
    store("sesn_1", *asked)
    return asked


def test_the_review_shows_each_ticked_input_before_the_buttons_and_decides_nothing(approver, calls):
    page = approver.get("/bulk/", {"request": numbers(*calls[:2])}).text
    assert re.findall(r"end\d|Approve \d", page) == ["end0", "end1", "Approve 2"]
    assert re.findall(r'name="request" value="(\d+)"', page) == numbers(*calls[:2])
    assert results() == ["", "", ""]


def test_the_review_leaves_out_what_is_already_decided(approver, calls):
    store("sesn_1", confirm(calls[0]))
    page = approver.get("/bulk/", {"request": numbers(*calls)}).text
    assert "someone was quicker Approved outside Threadboard" in words(page)
    assert buttons(page) == ["Deny 2", "Approve 2"]


def test_only_the_named_requests_are_decided_and_each_outcome_is_told(approver, calls):
    signed_in("admin").post("/bulk/decision/", {"request": numbers(calls[0]), "result": "allow"})
    form = {"request": [*numbers(*calls[:2]), "999999"], "result": "deny", "reason": "Not today"}
    told = words(approver.post("/bulk/decision/", form, follow=True).text)
    for outcome in ("1 of 3 denials recorded", "quicker Approval by admin", "Denial by approver", "no longer stored"):
        assert outcome in told
    assert results() == ["allow", "deny", ""]
    assert ToolRequest.objects.get(call_id=calls[1]["id"]).denial_reason == "Not today"


@pytest.mark.parametrize("key", ["", "one"])
def test_a_repeat_and_a_reload_of_the_result_say_what_happened(approver, calls, key):
    form = {"request": numbers(*calls), "result": "allow", "key": key}
    [result_page] = {approver.post("/bulk/decision/", form).url for _ in range(2)}
    assert "3 of 3 approvals recorded" in approver.get(result_page).text
    assert "you have already decided it" in approver.get("/bulk/", {"request": numbers(*calls)}).text

    ToolRequest.objects.filter(call_id=calls[0]["id"]).update(state="pending", problem="The API answered 400.")
    told = words(approver.get(result_page).text)
    assert "2 of 3 approvals recorded" in told
    assert "Still waits in the inbox The API answered 400." in told


def test_the_result_says_why_a_decision_was_refused(approver, calls):
    ToolRequest.objects.filter(call_id=calls[0]["id"]).update(due_at=None)
    told = approver.post("/bulk/decision/", {"request": numbers(*calls), "result": "allow"}, follow=True).text
    assert "2 of 3 approvals recorded" in told
    assert "history is still being read" in told


def test_an_ended_login_leads_back_to_the_review(approver, calls):
    approver.logout()
    form = {"request": numbers(calls[0]), "result": "allow"}
    sent = approver.post("/bulk/decision/", form, headers={"Referer": "http://testserver/bulk/?request=1"})
    assert (sent.url, results()) == ("/login/?next=/bulk/%3Frequest%3D1", ["", "", ""])


def test_an_input_that_the_review_cannot_show_is_not_approved(approver):
    huge = ask(input={"content": "x" * 200_000})
    store("sesn_1", huge)
    told = approver.post("/bulk/decision/", {"request": numbers(huge), "result": "allow"}, follow=True)
    assert "too large to show" in told.text
    assert results() == [""]


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ({"request": []}, "No request was ticked"),
        ({"request": range(1, MAX_AT_ONCE + 2)}, f"the limit is {MAX_AT_ONCE}"),
        ({"request": ["9" * 30, "\x00"]}, "not a list of requests"),
        ({"result": "maybe"}, "Choose to approve or to deny"),
        ({"reason": "no " * 2000}, "no " * 2000),
    ],
    ids=["none", "too many", "not numbers", "no result", "long reason"],
)
def test_a_bad_form_is_refused_whole(approver, calls, form, said):
    refused = approver.post("/bulk/decision/", {"request": numbers(*calls), "result": "deny", **form})
    assert (refused.status_code, said in refused.text, results()) == (422, True, ["", "", ""])


def test_a_viewer_cannot_decide_in_bulk(viewer, calls):
    assert 'type="checkbox"' not in viewer.get("/").text
    assert viewer.post("/bulk/decision/", {"request": numbers(*calls), "result": "allow"}).status_code == 403
    assert results() == ["", "", ""]


@pytest.mark.parametrize("address", ["/", "/bulk/", "/bulk/result/"])
def test_a_page_of_long_inputs_holds_few_at_once(approver, address, monkeypatch):
    monkeypatch.setattr("django.test.client.store_rendered_templates", lambda *_, **__: None)  # It keeps each card.
    size = 300_000
    calls = [
        ask(name="write", input={"file_path": f"{number}.txt", "content": "x " * (size // 2)}) for number in range(30)
    ]
    store("sesn_1", *calls)
    query = {} if address == "/" else {"request": numbers(*calls), "result": "deny"}
    approver.get(address, query)  # Compiles the templates.
    page, peak = with_peak_bytes(lambda: approver.get(address, query).text)
    assert page.count("too large") >= len(calls)
    assert peak < 20 * size
