"""Keeps the simulator's state in SQLite, written through on every change so that it survives a kill."""

import json
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from dashboard.simulator.state.model import Call, Entry, Session, Stopwatch, Thread
from dashboard.simulator.wire import Json

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS workspace (id INTEGER PRIMARY KEY, state TEXT);
CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, state TEXT);
CREATE TABLE IF NOT EXISTS events (session_id TEXT, thread_id TEXT, micros INTEGER, type TEXT, body BLOB);
"""


class StateFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._saved_events: dict[str, int] = {}

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, check_same_thread=False)
            self._connection.executescript(SCHEMA)
        return self._connection

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def load(self) -> tuple[Json, list[Session]]:
        database = self._open()
        workspace = database.execute("SELECT state FROM workspace").fetchone()
        sessions = [_revive(json.loads(state)) for (state,) in database.execute("SELECT state FROM sessions")]
        threads = {thread.id: thread for session in sessions for thread in session.threads.values()}
        for thread_id, *entry in database.execute("SELECT thread_id, micros, type, body FROM events ORDER BY rowid"):
            threads[thread_id].log.append(Entry(*entry))
        self._saved_events = {thread.id: len(thread.log) for thread in threads.values()}
        return json.loads(workspace[0]) if workspace else {}, sessions

    def save(self, workspace: Json | None, sessions: Iterable[Session], deleted: Iterable[str]) -> None:
        with self._open() as database:
            if workspace is not None:
                database.execute("REPLACE INTO workspace VALUES (1, ?)", [json.dumps(workspace)])
            for session in sessions:
                database.execute(
                    "REPLACE INTO sessions VALUES (?, ?)", [session.id, json.dumps(session, default=_plain)]
                )
                for thread in session.threads.values():
                    unsaved = thread.log[self._saved_events.get(thread.id, 0) :]
                    rows = [(session.id, thread.id, *entry) for entry in unsaved]
                    database.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
                    self._saved_events[thread.id] = len(thread.log)
            for session_id in deleted:
                database.execute("DELETE FROM sessions WHERE id = ?", [session_id])
                database.execute("DELETE FROM events WHERE session_id = ?", [session_id])


def _plain(record: object) -> Json:
    return {name: value for name, value in vars(record).items() if name != "log"}


def _revive(state: Json) -> Session:
    for holder in (state, *state["threads"].values()):
        holder["active"] = Stopwatch(**holder["active"])
    state["threads"] = {key: Thread(**thread) for key, thread in state["threads"].items()}
    state["calls"] = {key: Call(**call) for key, call in state["calls"].items()}
    return Session(**state)
