import json

import pytest

from dashboard.store.models import AuditEntry, ToolRequest
from tests.support.clients import Api
from tests.support.events import ask, confirm, custom_call, store


def route(call, reply="decision"):
    return f"/sessions/sesn_1/requests/{call['id']}/{reply}"


@pytest.fixture
def asked(db):
    asked = ask()
    store("sesn_1", asked)
    return asked


def test_a_request_shows_its_whole_input_however_odd(api):
    odd = {"text": "\0\ud800", "huge": 10**40, "deep": json.loads("[" * 300 + "]" * 300)}
    store("sesn_1", ask("bash", odd, thread="sthr_1"))
    [request] = api.rows("/requests", state="", session_id="")
    expected = {"kind": "confirmation", "thread_id": "sthr_1", "input": odd, "result": None, "decided_by": None}
    assert {name: request[name] for name in expected} == expected


def test_requests_are_filtered_by_state_and_session(api, asked):
    other = ask()
    store("sesn_2", other, confirm(other))
    assert [row["call_id"] for row in api.rows("/requests", limit=1)] == [asked["id"], other["id"]]
    assert [row["call_id"] for row in api.rows("/requests", state="pending")] == [asked["id"]]
    assert [row["decided_by"]["type"] for row in api.rows("/requests", session_id="sesn_2")] == ["outside"]
    assert api.get("/requests", state="waiting").status_code == 422


def test_a_decision_is_audited_with_its_person_and_token(api, asked):
    response = api.post(route(asked), {"result": "deny", "reason": "Not there"})
    assert response.status_code == 202
    assert {"state": "sending", "result": "deny", "reason": "Not there"}.items() <= response.json().items()
    entry = AuditEntry.objects.get(action="request.decided")
    assert (entry.actor_name, entry.actor_detail) == ("approver", f"token {api.token[:11]}")


def test_the_second_decider_is_told_who_won(api, asked):
    api.post(route(asked), {"result": "allow"})
    response = Api("admin", "admin").post(route(asked), {"result": "deny"})
    assert response.status_code == 409
    assert response.json() == {
        "detail": "This call was already approved by approver.",
        "result": "allow",
        "decided_by": {"type": "user", "name": "approver"},
    }


def test_a_custom_tool_takes_a_result_and_no_decision(api):
    called = custom_call()
    store("sesn_1", called)
    assert api.post(route(called), {"result": "allow"}).status_code == 422
    assert api.post(route(called, "result"), {"text": "No such order", "is_error": True}).json()["result"] == "error"


def test_a_viewer_reads_but_cannot_reply(asked):
    viewer = Api("viewer", "viewer")
    assert viewer.post(route(asked), {"result": "allow"}).status_code == 403
    assert viewer.post(route(asked, "result"), {"text": "done"}).status_code == 403
    assert viewer.rows("/requests")[0]["state"] == "pending"


def test_a_reason_that_no_database_takes_is_kept_as_escapes(api, asked):
    assert api.post(route(asked), {"result": "deny", "reason": "\0\ud800"}).json()["reason"] == r"\u0000\ud800"


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("", 422),
        ("[]", 422),
        ("null", 422),
        ("{", 400),
        (b"\xff\xfe\xfd", 400),
        ("[" * 100_000, 400),
        ('{"result": ' + "9" * 5000 + "}", 400),
        ('{"result": "ALLOW"}', 422),
        (r'{"result": "\ud800"}', 422),
        (r'{"result": "allow", "\ud800": 1}', 422),
        ('{"result": "deny", "message": "misspelt"}', 422),
        ('{"result": "deny", "reason": 5}', 422),
        ('{"result": "deny", "reason": "' + "x" * 4001 + '"}', 422),
        ('{"result": "deny", "reason": "' + "x" * 3_000_000 + '"}', 413),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_body_is_explained_and_decides_nothing(api, asked, body, status):
    response = api.post(route(asked), body)
    assert response.status_code == status
    assert response.json()["detail"]
    assert ToolRequest.objects.get().state == "pending"


def test_an_unknown_call_is_not_found(api, asked):
    assert api.post(route({"id": "%00"}), {"result": "allow"}).status_code == 404
