"""Everything the simulator knows, behind one lock, and the one way an event gets into a log."""

import bisect
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dashboard.simulator.state.clock import Clock
from dashboard.simulator.state.model import Entry, Session, Thread
from dashboard.simulator.state.state_file import StateFile
from dashboard.simulator.transport.dialect import preview_event
from dashboard.simulator.transport.streams import StreamHub
from dashboard.simulator.transport.webhooks import TYPE_OF_EVENT, WebhookSender
from dashboard.simulator.wire import SECOND, ApiError, Json, encode, format_stamp, new_id, parse_stamp

CALL_ID_FIELDS = ("tool_use_id", "mcp_tool_use_id", "custom_tool_use_id")


@dataclass
class Quirks:
    """Ways in which a server may behave differently, each switched on by the fault of its name."""

    refuse_repeats: bool = False
    omit_empty_data: bool = False
    stamp_answers_late: bool = False
    idle_early: bool = False
    cross_post_with_new_ids: bool = False
    lose_webhooks: bool = False
    repeat_webhooks: bool = False
    self_hosted: bool = False


def with_call_ids(event: Json, ids: dict[str, str]) -> Json:
    """The event, with every call that it refers to renamed as in `ids`."""
    renamed: Json = {key: ids.get(event[key], event[key]) for key in CALL_ID_FIELDS if isinstance(event.get(key), str)}
    if listed := event.get("stop_reason", {}).get("event_ids"):
        renamed["stop_reason"] = {**event["stop_reason"], "event_ids": [ids.get(each, each) for each in listed]}
    return event | renamed


def creation_order(session: Session) -> tuple[int, str]:
    return session.created_at, session.id


class World:
    def __init__(self, *, preview: bool, keepalive: float, pace: float, state_file: Path | None) -> None:
        self.preview = preview
        self.clock = Clock(pace)
        self.streams = StreamHub(keepalive)
        self.quirks = Quirks()
        self.webhooks: WebhookSender | None = None
        self.replies: dict[tuple[str, str], list[Json]] = {}
        self.rendered: dict[str, bytes] = {}  # Session objects as listed, dropped when they change.
        self._file = StateFile(state_file) if state_file else None
        saved, sessions = self._file.load() if self._file else ({}, [])
        self._workspace: Json = {"agents": {}, "earlier_agents": {}, "environments": {}, "demo": {}, **saved}
        self.agents: dict[str, Json] = self._workspace["agents"]
        self.earlier_agents: dict[str, list[Json]] = self._workspace["earlier_agents"]
        self.environments: dict[str, Json] = self._workspace["environments"]
        self.vaults: dict[str, Json] = self._workspace.setdefault("vaults", {})
        self.demo: Json = self._workspace["demo"]
        self.deployments: dict[str, Json] = self._workspace.setdefault("deployments", {})
        self.deployment_runs: list[Json] = self._workspace.setdefault("deployment_runs", [])
        self.sessions = {session.id: session for session in sessions}
        self.by_creation = sorted(sessions, key=creation_order)
        self.workspace_changed = False
        self._changed_sessions: set[str] = set()
        self._lock = threading.Condition()
        self._depth = 0
        self._paused = False
        self._ticker: threading.Thread | None = None
        self._ticker_due: int | None = None

    @contextmanager
    def change(self) -> Iterator[None]:
        """Hold the lock. On the way out, run whatever is due and save."""
        with self._lock:
            self._depth += 1
            if self._depth == 1:
                self.clock.read()
            try:
                yield
                if self._depth == 1 and not self._paused:
                    self.clock.run_due()
            finally:
                self._depth -= 1
                if self._depth == 0:
                    self._save()
                    self._mind_timers()

    def set_paused(self, paused: bool) -> None:
        with self._lock:
            self._paused = paused
            self._lock.notify_all()
            self._mind_timers()
            if paused and self._file:
                self._file.close()

    def _save(self) -> None:
        changed, self._changed_sessions = self._changed_sessions, set()
        if self._file and (changed or self.workspace_changed):
            alive = [self.sessions[session_id] for session_id in changed if session_id in self.sessions]
            deleted = [session_id for session_id in changed if session_id not in self.sessions]
            self._file.save(self._workspace if self.workspace_changed else None, alive, deleted)
        self.workspace_changed = False

    def _mind_timers(self) -> None:
        due = self.clock.next_due()
        if due is None or self._paused:
            return
        if self._ticker is None:
            self._ticker = threading.Thread(target=self._tick, name="simulator-timers", daemon=True)
            self._ticker.start()
        elif due != self._ticker_due:
            self._lock.notify_all()

    def _tick(self) -> None:
        with self._lock:
            try:
                while not self._paused and (due := self.clock.next_due()) is not None:
                    self._ticker_due = due
                    self.clock.read()
                    self._lock.wait(max(0, due - self.clock.now) / SECOND)
                    with self.change():
                        pass
            finally:
                self._ticker = None

    def session(self, session_id: str) -> Session:
        if session_id not in self.sessions:
            raise ApiError(404, f"Session not found: {session_id}")
        return self.sessions[session_id]

    def locate(self, session_id: str, thread_id: str | None) -> tuple[Session, Thread]:
        session = self.session(session_id)
        if thread_id is not None and thread_id not in session.threads:
            raise ApiError(404, f"Thread not found: {thread_id}")
        return session, session.primary if thread_id is None else session.threads[thread_id]

    def add(self, session: Session) -> None:
        self.sessions[session.id] = session
        bisect.insort(self.by_creation, session, key=creation_order)
        self.mark_changed(session)
        self._send_webhook(session, "session.created")

    def remove(self, session: Session) -> None:
        del self.sessions[session.id]
        del self.by_creation[bisect.bisect_left(self.by_creation, creation_order(session), key=creation_order)]
        self.mark_changed(session)

    def mark_changed(self, session: Session) -> None:
        self._changed_sessions.add(session.id)
        self.rendered.pop(session.id, None)

    def touch(self, session: Session) -> int:
        """Move the session's `updated_at` on, and return it as the next stamp."""
        session.updated_at = max(self.clock.now, session.updated_at + 1)
        self.mark_changed(session)
        return session.updated_at

    def write(self, session: Session, thread: Thread, event: Json, *, cross_post: bool = False) -> str:
        """Log an event in the dialect's spelling. A cross-posted copy names the child, and has the id returned."""
        event = {"id": new_id("sevt"), **event}
        spelled = preview_event(session, event) if self.preview else event
        if spelled is None:
            return str(event["id"])
        own = with_call_ids(spelled, session.child_ids) if thread.is_child and session.child_ids else spelled
        cross_post = cross_post and thread.is_child
        if cross_post and self.quirks.cross_post_with_new_ids:
            own = {**own, "id": new_id("sevt")}
            session.child_ids[event["id"]] = own["id"]
        stamp = self.append(session, thread, own)["processed_at"]
        if cross_post:
            self.append(session, session.primary, {**spelled, "processed_at": stamp, "session_thread_id": thread.id})
        return str(event["id"])

    def append(self, session: Session, thread: Thread, event: Json, *, stream: bool = True) -> Json:
        """Log an event as it is, adding only a missing id or stamp."""
        thread.updated_at = now = self.touch(session)
        micros = parse_stamp(event["processed_at"]) if "processed_at" in event else now
        event = {"processed_at": format_stamp(now), **event}
        if "id" not in event:
            event["id"] = new_id("sevt")
        entry = Entry(micros, str(event.get("type")), encode(event))
        thread.log.append(entry)
        if stream:
            self.streams.publish(thread.id, entry.body)
        self._send_webhook_for(session, thread, event)
        return event

    def enqueue(self, session: Session, event: Json) -> None:
        session.queued.append(event)
        self.touch(session)
        self.streams.publish(session.primary.id, encode(event))

    def dequeue(self, session: Session, event: Json) -> None:
        """Stamp a queued event. It keeps its id and is streamed a second time."""
        session.queued.remove(event)
        self.append(session, session.primary, event)

    def announce(self, session: Session, thread: Thread, event: Json) -> None:
        """Stream an event that no list will ever return."""
        stamped = {"id": new_id("sevt"), "processed_at": format_stamp(self.touch(session)), **event}
        self.streams.publish(thread.id, encode(stamped))
        self._send_webhook_for(session, thread, event)

    def _send_webhook_for(self, session: Session, thread: Thread, event: Json) -> None:
        if self.webhooks and not thread.is_child and (kind := TYPE_OF_EVENT.get(str(event.get("type")))):
            about = {"session_thread_id": event.get("session_thread_id", thread.id)} if ".thread_" in kind else {}
            self._send_webhook(session, kind, **about)

    def _send_webhook(self, session: Session, kind: str, **fields: str) -> None:
        if self.webhooks and not (self.quirks.lose_webhooks or self.quirks.self_hosted):
            data = {"type": kind, "id": session.id, "session_id": session.id, **fields}
            self.webhooks.send(data, self.clock.now, copies=2 if self.quirks.repeat_webhooks else 1)
