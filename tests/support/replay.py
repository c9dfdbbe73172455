"""Serves recordings as the API would: each plays up to a waiting call, and goes on when that call is answered."""

import json
import threading
from collections import deque
from datetime import UTC, datetime

from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router

from dashboard.simulator.state.admission import REPLIES, call_id_of
from dashboard.simulator.state.turns import STATUS_AFTER
from dashboard.simulator.transport.paging import TIME_FILTERS, Query, page_of
from dashboard.simulator.transport.streams import StreamHub
from dashboard.simulator.wire import encode, parse_stamp

PRIMARY = ""


class Replay:
    """One session. `frames` are pairs of a log's name and a frame, in the order in which they happened."""

    def __init__(self, session, frames):
        self.id = session["id"]
        self.streams = StreamHub(keepalive=1)
        self.logs = {PRIMARY: []}
        self.threads = {}
        self.posted = []
        # Created now, since that is where a client looks for new sessions. The events keep their stamps.
        self.session = {**session, "status": "running", "created_at": _now(), "updated_at": _now()}
        self.lock = threading.RLock()
        self._unplayed = deque(frames)

    @property
    def next_answer(self):
        return next((frame for log, frame in self._unplayed if log == PRIMARY and frame["type"] in REPLIES), None)

    def play(self):
        """To the end, or to the last idle event before the next answer."""
        with self.lock:
            frames = [frame for _, frame in self._unplayed]
            count = len(frames)
            if answer := self.next_answer:
                idles = [n for n in range(frames.index(answer)) if frames[n]["type"] == "session.status_idle"]
                count = idles[-1] + 1
            self._write(count)

    def receive(self, events):
        """Returns the recorded answer, or None if the recording waits for another."""
        with self.lock:
            self.posted += events
            answer = self.next_answer
            if not answer or [*map(call_id_of, events)] != [call_id_of(answer)]:
                return None
            self._write(self._unplayed.index((PRIMARY, answer)) + 1)
            self.play()
            return answer

    def _write(self, count):
        for _ in range(count):
            log, frame = self._unplayed.popleft()
            if "id" in frame:
                self.logs.setdefault(log, []).append(frame)
                self._update_objects(frame)
            self.streams.publish(log, encode(frame))

    def _update_objects(self, event):
        family, _, change = event["type"].rpartition("_")
        self.session["updated_at"] = _now()
        if family == "session.status":
            self.session["status"] = STATUS_AFTER[change]
        elif family == "session.thread_status":
            thread_id = event["session_thread_id"]
            self.threads[thread_id] = {
                "id": thread_id,
                "type": "session_thread",
                "session_id": self.id,
                # The primary thread is the first to run.
                "parent_thread_id": None if thread_id == (first := next(iter(self.threads), thread_id)) else first,
                "agent": {"type": "agent", "name": event["agent_name"]},
                "status": STATUS_AFTER[change],
                "created_at": self.threads.get(thread_id, {}).get("created_at", event["processed_at"]),
                "updated_at": _now(),
            }


class ReplayApi:
    """Takes the place of a `Simulator` in a `SimulatorServer`."""

    def __init__(self):
        self._replays = {}
        session, thread = "/v1/sessions/{sid}", "/v1/sessions/{sid}/threads/{log}"
        self.app = Router(
            [
                Route("/v1/sessions", self._list_sessions),
                self._route(session, lambda replay, request: JSONResponse(replay.session)),
                self._route(f"{session}/threads", lambda replay, request: _page([*replay.threads.values()], request)),
                self._route(f"{session}/events", _list_events),
                self._route(f"{thread}/events", _list_events),
                self._route(f"{session}/events/stream", _open_stream),
                self._route(f"{thread}/stream", _open_stream),
                Route(f"{session}/events", self._send_events, methods=["POST"]),
            ]
        )

    def add(self, replay):
        self._replays[replay.id] = replay

    def pause(self):
        """A replay has no timers."""

    resume = pause

    def _route(self, path, handler):
        async def endpoint(request):
            replay = self._replays[request.path_params["sid"]]
            with replay.lock:
                return handler(replay, request)

        return Route(path, endpoint)

    async def _list_sessions(self, request):
        statuses = request.query_params.getlist("statuses[]")
        sessions = [dict(replay.session) for replay in reversed([*self._replays.values()])]
        return JSONResponse({"data": [each for each in sessions if not statuses or each["status"] in statuses]})

    async def _send_events(self, request):
        answer = self._replays[request.path_params["sid"]].receive(json.loads(await request.body())["events"])
        return JSONResponse({"data": [answer]}) if answer else Response(status_code=400)


def _list_events(replay, request):
    query = _query(request)
    types = query.many("types[]")
    log = replay.logs.get(request.path_params.get("log", PRIMARY), [])
    since = [event for event in log if query.in_period(parse_stamp(event["processed_at"]))]
    return _page([event for event in since if not types or event["type"] in types], request)


def _open_stream(replay, request):
    return replay.streams.open(replay.id, request.path_params.get("log", PRIMARY), set())


def _query(request):
    values = {name: request.query_params.getlist(name) for name in request.query_params}
    return Query(values, "limit", "page", "order", "types[]", *TIME_FILTERS)


def _page(rows, request):
    return Response(page_of(rows, _query(request), encode), media_type="application/json")


def _now():
    return datetime.now(UTC).isoformat()
