"""The faults. Each starts a wave of calls, waits until it has hit something, and returns how much it hit."""

import fcntl
import signal
import socket
import termios
import time
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from dashboard.simulator import Simulator, SimulatorServer
from tests.faults.workload import APPROVERS, PATIENCE, RULE
from tests.support.waiting import until
from tests.web.reading import subscribing, subscription

NESTING_DEPTH = 1000


class Injector:
    def __init__(self, sim, deployment, workload, random, outage_seconds):
        self._sim = sim
        self._workload = workload
        self._outage_seconds = outage_seconds
        self._deployment = deployment
        self._random = random
        self._connections = ExitStack()
        self._hits = []
        self._client = client = self._connections.enter_context(closing(deployment.web.signed_in(APPROVERS[0])))
        self._subscription = subscribing(subscription(client.get("/").text))
        self._cookies = "; ".join(map("=".join, client.cookies.items()))
        self._take, sim.faults.take = sim.faults.take, self._take_and_note
        self.fired = Counter()
        self.faults = {
            "streams cut mid-frame": self._cut_streams,
            "streams stalled": self._stall_streams,
            **{f"answers of {status}": partial(self._refuse, status) for status in (429, 500, 529)},
            "replies dropped after a confirmation was accepted": self._drop_reply,
            "servers killed": partial(self._kill, deployment.webs),
            "sockets left unread": self._leave_socket_unread,
            "keys refused": self._refuse_key,
            "slow replies": self._reply_slowly,
            "answers stamped late": self._stamp_late,
            "early idle events": self._idle_early,
            "unknown permissions": self._ask_with_unknown_permission,
            "lists without data": self._omit_data,
            "deeply nested inputs": self._nest_deeply,
            "decisions withdrawn": self._withdraw,
            "starts with another workspace's key": self._start_in_other_workspace,
            "databases that took no writes": self._refuse_writes,
        }
        if deployment.postgres:
            self.faults |= {
                "followers killed": partial(self._kill, deployment.followers),
                "followers paused past their lease": self._pause_follower,
                "Redis restarts": partial(self._restart, deployment.redis),
                "Postgres restarts": partial(self._restart, deployment.postgres),
            }

    def close(self):
        self._connections.close()

    def inject(self, name, start_wave):
        self.fired[name] += self.faults[name](start_wave)

    def _cut_streams(self, start_wave):
        self._reach_delivery(start_wave)
        count = self._wait(self._sim.open_streams)
        self._sim.faults.cut_streams(mid_frame=True)
        return count

    def _stall_streams(self, start_wave):
        """Nothing ends the stall: Threadboard has to notice it."""
        count = self._wait(self._sim.open_streams)
        self._sim.faults.stall_streams()
        start_wave()
        return count

    def _refuse(self, status, start_wave):
        hits = self._hits_from_now("refuse")
        for method, times in (("GET", 3), ("POST", 1)):
            self._sim.faults.refuse(status, times, method, retry_after=1 if status == 429 else None)
        start_wave()
        self._wait(lambda: [hit.status for hit in hits()] == [status] * 4)
        return len(hits())

    def _drop_reply(self, start_wave):
        hits = self._hits_from_now("drop_reply")
        self._sim.faults.drop_reply(times=None)
        start_wave()

        def confirmations():
            return sum(
                hit.status == 200 and hit.body["events"][0]["type"] == "user.tool_confirmation" for hit in hits()
            )

        self._wait(confirmations)
        self._disarm("drop_reply")
        return confirmations()

    def _refuse_key(self, start_wave):
        """As in a rotation. The first request to be refused carries a decision."""
        hold, key = self._sim.faults.hold(method="POST"), self._sim.api_key
        start_wave()
        self._wait(hold.arrived.is_set)
        self._sim.api_key, began = "rotated", time.monotonic()
        hold.release()
        time.sleep(self._outage_seconds)
        self._sim.api_key = key
        return sum(each.status == 401 and each.at > began for each in self._sim.received)

    def _reply_slowly(self, start_wave):
        """Two decisions get no reply for a long time. The API logs one of them at once, and the other at the end."""
        holds = []
        for handled in (True, False):
            call = self._workload.ask()
            holds.append(self._sim.faults.hold(method="POST", path=call.session_id, handled=handled))
            self._workload.answer(call)
        start_wave()
        self._wait(lambda: all(hold.arrived.is_set() for hold in holds))
        time.sleep(self._outage_seconds)
        for hold in holds:
            hold.release()
        return len(holds)

    def _stamp_late(self, start_wave):
        self._sim.faults.stamp_answers_late()
        call = self._workload.ask()
        self._workload.answer(call)
        start_wave()
        ending = ["session.thread_status_idle", "user.tool_confirmation"]
        self._wait(lambda: [event["type"] for event in self._sim.log(call.session_id, call.thread_id)[-2:]] == ending)
        self._sim.faults.stamp_answers_late(False)
        return 1

    def _idle_early(self, start_wave):
        self._sim.faults.idle_early()
        call = self._workload.ask()
        self._sim.faults.idle_early(False)
        idles = [event for event in self._sim.log(call.session_id) if event["type"] == "session.status_idle"]
        self._workload.answer(call)
        start_wave()
        return sum(idle["stop_reason"]["type"] == "end_turn" for idle in idles)

    def _ask_with_unknown_permission(self, start_wave):
        self._workload.answer(self._workload.ask(permission="something_new"))
        start_wave()
        return 1

    def _omit_data(self, start_wave):
        """Lasts to the end of the run, as does the new session's empty log."""
        self._sim.faults.omit_empty_data()
        empty_log = f"/v1/sessions/{self._sim.create_session('Empty')}/events"
        start_wave()
        return self._wait(lambda: [(each.path, each.status) for each in self._sim.received].count((empty_log, 200)))

    def _nest_deeply(self, start_wave):
        """The call is left waiting, so the rules meet it on their way to the next one."""
        nested = []
        for _ in range(NESTING_DEPTH):
            nested = [nested]
        call = self._workload.ask("left", more_input={"options": nested})
        self._workload.ask("ruled", call.session_id)
        start_wave()
        return 1

    def _withdraw(self, start_wave):
        """One approver denies while the API is too busy, and takes it back. The other then approves."""
        call, hits = self._workload.ask(withdrawn_by=APPROVERS[1]), self._hits_from_now("refuse")
        self._sim.faults.refuse(429, None, "POST", call.session_id, retry_after=1)
        start_wave()
        self._workload.wait_until_listed(call)
        self._workload.decide(call, call.withdrawn_by)
        self._wait(hits)
        self._workload.withdraw(call)
        self._disarm("refuse")
        self._workload.answer(call)
        return 1

    def _start_in_other_workspace(self, start_wave):
        """The other workspace has a call that our rule would approve."""
        other = Simulator(api_key="other-key", workspace_id="wrkspc_other")
        other.ask(other.create_session("Not ours"), input=RULE["input"])
        followers = self._deployment.followers
        victim = self._random.choice(followers)
        settings = victim.env
        self._reach_delivery(start_wave)
        for follower in followers:
            follower.stop()
        with SimulatorServer(other) as upstream:
            victim.env = settings | {"ANTHROPIC_BASE_URL": upstream.url, "ANTHROPIC_API_KEY": other.api_key}
            victim.start()
            self._wait(lambda: other.workspace_id in self._get("/").text, every=0.25)
            victim.stop()
        victim.env = settings
        for follower in followers:
            follower.start()
        assert not [each for each in other.received if each.method != "GET"], "It wrote to the other workspace."
        return 1

    def _refuse_writes(self, start_wave):
        """Lasts until the readiness probe has noticed."""
        self._wait(self._is_ready, every=0.25)
        self._reach_delivery(start_wave)
        with self._deployment.refusing_writes():
            self._wait(lambda: self._get("/readyz").status_code == 503, every=0.25)
        return 1

    def _is_ready(self):
        return self._get("/readyz").status_code == 200

    def _get(self, address):
        """On a new connection, since the server may have restarted."""
        return self._client.get(address, headers={"Connection": "close"})

    def _kill(self, servers, start_wave):
        victim = self._random.choice(servers)
        self._reach_delivery(start_wave)
        status = victim.stop(signal.SIGKILL)
        victim.start()
        return status == -signal.SIGKILL

    def _pause_follower(self, start_wave):
        def leases():
            return len(self._deployment.query("SELECT 1 FROM store_follower WHERE alive_until > now()"))

        victim, count = self._random.choice(self._deployment.followers).process, len(self._deployment.followers)
        self._wait(lambda: leases() == count)
        self._reach_delivery(start_wave)
        victim.send_signal(signal.SIGSTOP)
        try:
            self._wait(lambda: len(self._deployment.query("SELECT 1 FROM store_follower")) < count, every=0.25)
        finally:
            victim.send_signal(signal.SIGCONT)
        return 1

    def _restart(self, service, start_wave):
        self._reach_delivery(start_wave)
        service.restart()
        return 1

    def _leave_socket_unread(self, start_wave):
        """An inbox's socket with a tiny buffer. It stays unread until the server drops it or the run ends."""
        self._wait(self._jam_socket, every=0.5)
        start_wave()
        return 1

    def _jam_socket(self):
        """False if the server refuses or closes it, as it may while it recovers from the fault before."""
        web = self._deployment.web
        headers = {"Origin": web.url, "Cookie": self._cookies}
        raw = socket.socket()
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        raw.connect(("127.0.0.1", web.port))
        options = {"additional_headers": headers, "max_queue": 0, "ping_interval": None, "close_timeout": 0}
        try:
            self._connections.enter_context(connect(f"ws{web.url[4:]}/ws/", sock=raw, **options)).send(
                self._subscription
            )
            return self._wait(lambda: any(fcntl.ioctl(raw, termios.FIONREAD, bytes(4))), every=0.25)
        except (WebSocketException, OSError, ValueError):  # The last is how `ioctl` refuses a closed socket.
            raw.close()
            return False

    def _reach_delivery(self, start_wave):
        """Returns at the worst moment: the API holds a decision, and has neither logged nor acknowledged it."""
        hits = self._hits_from_now("delay")
        self._sim.faults.delay(0.3, method="POST")
        start_wave()
        self._wait(hits)

    def _take_and_note(self, kind, method, path):
        """Stands between the simulator and its faults, to learn which request each one hit."""
        if fault := self._take(kind, method, path):
            unanswered = (each for each in reversed(self._sim.received) if each.status is None)
            self._hits.append((fault, next(each for each in unanswered if (each.method, each.path) == (method, path))))
        return fault

    def _hits_from_now(self, kind):
        start = len(self._hits)
        return lambda: [request for fault, request in self._hits[start:] if fault.kind == kind]

    def _disarm(self, kind):
        """The simulator's `clear` would end the stalls too."""
        for fault, _ in self._hits:
            if fault.kind == kind:
                fault.times = 0

    def _wait(self, condition, every=0.02):
        return until(condition, PATIENCE, every)
