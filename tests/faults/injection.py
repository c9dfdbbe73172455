"""The faults. Each starts a wave of calls, waits until it has hit something, and returns how much it hit."""

import fcntl
import html
import re
import signal
import socket
import termios
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.faults.workload import APPROVERS, PATIENCE
from tests.waiting import until


class Injector:
    def __init__(self, sim, deployment, random):
        self._sim = sim
        self._deployment = deployment
        self._random = random
        self._sockets = ExitStack()
        self._hits = []
        with closing(deployment.web.signed_in(APPROVERS[0])) as client:
            self._hello = html.unescape(re.search(r'<meta name="live" content="([^"]+)"', client.get("/").text)[1])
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
        }
        if deployment.postgres:
            self.faults |= {
                "followers killed": partial(self._kill, deployment.followers),
                "followers paused past their lease": self._pause_follower,
                "Redis restarts": partial(self._restart, deployment.redis),
                "Postgres restarts": partial(self._restart, deployment.postgres),
            }

    def close(self):
        self._sockets.close()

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
            self._sockets.enter_context(connect(f"ws{web.url[4:]}/ws/", sock=raw, **options)).send(self._hello)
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
