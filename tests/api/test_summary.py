from tests.support.events import call, idle, message, result, store


def test_a_summary_has_the_delegations_the_first_error_and_the_files(api):
    written, failing = call("write", {"file_path": "a.py", "content": "a\nb\n"}), call()
    asked = message("Check it", "agent.thread_message_sent", to_session_thread_id="sthr_a", to_agent_name="reviewer")
    returned = message("Fine", "agent.thread_message_received", from_session_thread_id="sthr_a")
    store("sesn_1", asked, returned, written, result(written), failing, failure := result(failing, "No", True), idle())
    summary = api.get("/sessions/sesn_1/summary").json()
    expected = {"thread_id": "sthr_a", "agent_name": "reviewer", "asked": "Check it", "returned": "Fine"}
    assert summary["delegations"][0].items() >= (expected | {"seconds": 0.001, "cost_cents": 0}).items()
    assert summary["first_error"] == {"event_id": failure["id"], "call_id": failing["id"], "text": "No"}
    assert summary["files"] == [{"path": "a.py", "added": 2, "removed": 0}]
    assert api.get("/sessions/sesn_2/summary").status_code == 404
