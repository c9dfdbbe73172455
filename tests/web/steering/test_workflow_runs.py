"""A workflow run keeps its session unfinished, and no interrupt stops it."""

import pytest

from dashboard.store.models import AuditEntry
from tests.support.events import event, idle, running, store, thread_created
from tests.web.reading import words
from tests.web.steering.test_steering import offered, press
from tests.web.steering.wire import keyed, mirror, posts


def test_a_session_is_finished_only_once_its_runs_have_ended(rig, api, approver):
    def run(step, number):
        return event(f"workflow_run.{step}", workflow_run_id=f"wrun_{number}")

    created, ended = run("created", 1), run("status_ended", 1)
    store("sesn_1", ended)
    store("sesn_1", created, run("created", 2), idle(thread="sthr_lead"), idle())
    session = api.get("/sessions/sesn_1").json()
    assert (session["status"], session["state"], session["open_workflow_runs"]) == ("idle", "running", 1)
    page = words(approver.get("/sessions/sesn_1/").text)
    assert ("1 workflow run open" in page, "Finished" in page) == (True, False)
    assert "sesn_1" not in approver.get("/sessions/?state=finished").text
    assert store("sesn_1", run("status_ended", 2)).state == "finished"


def test_a_run_ends_with_its_session(rig):
    session = store("sesn_1", event("workflow_run.created", workflow_run_id="a"), event("session.status_terminated"))
    assert (session.state, session.open_workflow_runs) == ("ended", 0)


@pytest.mark.parametrize("button", ["interrupt", "interrupt-and-send"])
def test_the_page_and_the_audit_say_that_an_interrupt_left_a_run_open(rig, approver, button):
    session_id = rig.sim.create_session()
    rig.sim.start_workflow_run(session_id)
    reply = press(approver, mirror(rig, session_id), button, text="Stop")
    assert "workflow runs go on" in reply["HX-Trigger"]
    assert AuditEntry.objects.get(action="workflow.not_stopped").details == {"open_runs": 1}


def test_json_says_how_many_runs_go_on_and_a_repeat_sends_nothing(rig, api):
    session_id = rig.sim.create_session()
    run_id = rig.sim.start_workflow_run(session_id)
    route = f"/sessions/{mirror(rig, session_id)}/interrupt"
    assert keyed(api, route, {}, "once").json()["open_workflow_runs"] == 1
    rig.sim.end_workflow_run(session_id, run_id)
    mirror(rig, session_id)
    assert keyed(api, route, {}, "once").json()["open_workflow_runs"] == 0
    assert len(posts(rig, "/events")) == 1


def test_a_runs_thread_cannot_be_interrupted(rig, api, approver):
    run = {"workflow_run_id": "wrun_1"}
    store("sesn_1", event("workflow_run.created", **run), thread_created("sthr_run") | run, running("sthr_run"))
    store("sesn_1", thread_created("sthr_other"), running("sthr_other"))
    assert {each for each in offered(approver, "sesn_1") if "/" in each} == {"threads/sthr_other/interrupt"}
    refused = api.post("/sessions/sesn_1/interrupt", {"thread_id": "sthr_run"})
    assert (refused.status_code, "does not stop a workflow run" in refused.json()["detail"]) == (409, True)
    assert posts(rig, "/events") == []
