import signal

from tests.support.groups import reserve_bash_for_two
from tests.support.server import Server
from tests.support.waiting import until


def test_a_first_approval_survives_a_restart_and_only_the_second_sends(tmp_path, sim, upstream):
    with Server(tmp_path, **upstream) as server:
        reserve_bash_for_two(server)
        call = sim.ask(session := sim.create_session())
        with server.api("dev1") as dev1, server.api("dev2") as dev2:

            def approve(person):
                return person.post(f"/sessions/{session}/requests/{call}/decision", json={"result": "allow"})

            def requests():
                return {row["call_id"]: row for row in dev1.get("/requests").json()["data"]}

            def sent():
                return [each for each in sim.received if each.method == "POST"]

            until(requests)
            assert approve(dev1).status_code == 202
            server.restart(signal.SIGKILL)

            later = sim.ask(session)
            until(lambda: later in requests(), 60)  # The new process has taken the session over.
            approve(dev1)
            assert (requests()[call]["state"], requests()[call]["approvals"], sent()) == ("pending", ["dev1"], [])

            assert approve(dev2).json()["approvals"] == ["dev1", "dev2"]
            until(lambda: call not in sim.waiting(session))
        assert server.stop() == 0
    assert len(sent()) == 1
    assert [reply["result"] for reply in sim.replies(session, call)] == ["allow"]
