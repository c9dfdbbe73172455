import pytest
from django.test import Client

from dashboard.store.models import ToolRequest
from tests.support.clients import signed_in
from tests.support.events import ask, confirm, custom_call, store
from tests.web.reading import HTMX, buttons, call_ids, words


def page_of(call):
    return f"/sessions/sesn_1/requests/{call['id']}/"


@pytest.fixture
def asked(db):
    call = ask()
    store("sesn_1", call)
    return call


@pytest.fixture
def allowed_custom_call(db):
    call = custom_call(permission="ask")
    store("sesn_1", call, confirm(call))
    ToolRequest.objects.update(in_inbox=True)  # The time for a program to answer it has passed.
    return call


def test_a_decision_is_shown_as_recorded_until_the_api_has_it(approver, asked):
    sent = approver.post(page_of(asked) + "decision/", {"result": "deny", "reason": "Not today"}, follow=True).text
    assert "Denial by approver recorded Not yet confirmed" in words(sent)
    assert buttons(sent) == []

    store("sesn_1", confirm(asked, "deny", deny_message="Not today"))
    assert "Not yet confirmed" not in approver.get(page_of(asked)).text


def test_whoever_decides_second_is_told_who_was_first(approver, asked):
    signed_in("admin").post(page_of(asked) + "decision/", {"result": "allow"})
    lost = approver.post(page_of(asked) + "decision/", {"result": "deny"}, headers=HTMX)
    assert lost.status_code == 409
    assert "Approval by admin recorded" in words(lost.text)
    assert "This call was already approved by admin." in words(lost.text)
    assert ToolRequest.objects.get().result == "allow"


def test_a_denial_that_is_sent_twice_gets_the_same_footer_and_no_error(approver, asked):
    form = {"result": "deny", "reason": "Not today", "key": "one"}
    first, second = (approver.post(page_of(asked) + "decision/", form, headers=HTMX) for _ in range(2))
    assert (first.status_code, second.status_code, second.text) == (200, 200, first.text)
    assert first.text.strip().startswith("<footer")
    assert "Denial by approver recorded" in words(first.text)


def test_a_refused_form_keeps_its_text_without_javascript(approver, asked):
    refused = approver.post(page_of(asked) + "decision/", {"result": "deny", "reason": "no " * 2000})
    assert refused.status_code == 422
    assert "the limit is 4,000" in refused.text
    assert "no " * 2000 in refused.text


def test_a_card_comes_back_with_its_text_after_a_failed_delivery(approver, asked):
    approver.post(page_of(asked) + "decision/", {"result": "deny", "reason": "Not today"})
    ToolRequest.objects.update(state="pending", problem="The API answered 400.")
    page = approver.get("/").text
    assert "was not delivered. The API answered 400." in words(page)
    assert 'value="Not today"' in page
    assert buttons(page) == ["Deny", "Approve"]


def test_a_viewer_has_no_buttons_and_cannot_decide(viewer, asked):
    for address in ("/", "/sessions/sesn_1/", page_of(asked)):
        page = viewer.get(address).text
        assert (call_ids(page), buttons(page)) == ([asked["id"]], [])
    assert viewer.post(page_of(asked) + "decision/", {"result": "allow"}).status_code == 403
    assert ToolRequest.objects.get().state == "pending"


def test_a_decision_needs_a_post_with_the_form_token(approver, asked):
    strict = Client(enforce_csrf_checks=True)
    strict.cookies = approver.cookies
    assert strict.post(page_of(asked) + "decision/", {"result": "allow"}).status_code == 403
    assert strict.get(page_of(asked) + "decision/", {"result": "allow"}).status_code == 405
    assert ToolRequest.objects.get().state == "pending"


def test_a_custom_tool_that_asks_shows_its_approval_and_then_wants_a_result(approver, allowed_custom_call):
    page = approver.get(page_of(allowed_custom_call)).text
    assert words(page).index("Approved outside Threadboard") < words(page).index("needs a result for")
    assert buttons(page) == ["Send as error", "Send result"]


@pytest.mark.parametrize("result", ["ok", "error"])
def test_a_typed_result_is_recorded(approver, allowed_custom_call, result):
    approver.post(page_of(allowed_custom_call) + "result/", {"result": result, "text": "Shipped"})
    request = ToolRequest.objects.get(kind="result")
    assert (request.result, request.decision["content"][0]["text"]) == (result, "Shipped")
