"""The simulator's ASGI app and its controls."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from dashboard.simulator.scenarios import demo, loading
from dashboard.simulator.scenarios.steady_load import Load
from dashboard.simulator.state import calls, catalog, deployments, inbound, sessions, turns, workflows
from dashboard.simulator.state.world import World
from dashboard.simulator.transport.dialect import DIALECTS
from dashboard.simulator.transport.faults import Faults
from dashboard.simulator.transport.gate import Gate, Received
from dashboard.simulator.transport.remote import control_route
from dashboard.simulator.transport.routes import api_routes
from dashboard.simulator.transport.views import session_log, session_view, thread_view
from dashboard.simulator.transport.webhooks import WebhookSender
from dashboard.simulator.wire import ApiError, Json, encode, new_id, one_of, to_micros

REMOTE_CONTROLS = (
    "start_demo play create_session spawn_thread emit ask answer log session threads session_ids waiting replies "
    "open_streams delete_session archive_session record_requests start_load load_progress start_workflow_run "
    "end_workflow_run create_deployment run_deployment archive_deployment"
)
REMOTE_FAULTS = (
    "refuse drop_reply delay delay_reply hold release cut_streams stall_streams send_raw refuse_repeats "
    "omit_empty_data stamp_answers_late idle_early cross_post_with_new_ids lose_webhooks repeat_webhooks "
    "self_hosted clear"
)
BARE_MODEL = "claude-sonnet-5-5"
MAX_LOAD_SESSIONS = 20_000
MAX_LOAD_EVENTS = 5_000_000


class Simulator:
    """Every control is synchronous and safe to call from any thread. An unknown id raises `ApiError`."""

    def __init__(
        self,
        dialect: str = "current",
        api_key: str | None = "sim-key",
        keepalive: float = 25.0,
        pace: float = 1.0,
        state_file: Path | str | None = None,
        workspace_id: str | None = None,
    ) -> None:
        if dialect not in DIALECTS:
            raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}, not {dialect!r}")
        self.dialect = dialect
        path = Path(state_file) if state_file else None
        self._world = world = World(preview=dialect == "preview", keepalive=keepalive, pace=pace, state_file=path)
        self.faults = Faults(world)
        controls = {name: getattr(self, name) for name in REMOTE_CONTROLS.split()}
        controls |= {f"faults/{name}": getattr(self.faults, name) for name in REMOTE_FAULTS.split()}
        controls["received"] = lambda: self.received
        controls["set_api_key"] = lambda api_key: setattr(self, "api_key", api_key)
        controls["set_workspace_id"] = lambda workspace_id: setattr(self, "workspace_id", workspace_id)
        router = Router([*api_routes(world), control_route(controls)], redirect_slashes=False, default=_no_route)
        self.app = Gate(router, self.faults, api_key, workspace_id)
        self._bare_agents: dict[str, Json] = {}
        self._bare_environment_id = new_id("env")
        self._demo_started = False
        self._load: Load | None = None
        with world.change():
            sessions.resume_all(world)

    @property
    def api_key(self) -> str | None:
        return self.app.api_key

    @api_key.setter
    def api_key(self, key: str | None) -> None:
        self.app.api_key = key

    @property
    def workspace_id(self) -> str | None:
        return self.app.workspace_id

    @workspace_id.setter
    def workspace_id(self, workspace_id: str | None) -> None:
        self.app.workspace_id = workspace_id

    def pause(self) -> None:
        """Stop the timers and let go of the state file."""
        self._world.set_paused(True)

    def resume(self) -> None:
        self._world.set_paused(False)

    @contextmanager
    def sending_webhooks(self, url: str, key: str) -> Iterator[None]:
        """Post webhooks to `url` for the length of the block. It is no remote control, since those need no key."""
        with closing(WebhookSender(url, key)) as sender:
            with self._world.change():
                self._world.webhooks = sender
            try:
                yield
            finally:
                with self._world.change():
                    self._world.webhooks = None

    def start_demo(self) -> None:
        """Seed the finished sessions, once per state file, and keep jobs going."""
        with self._world.change():
            if not self._demo_started:
                self._demo_started = True
                demo.start(self._world)

    def play(self, name: str) -> str:
        with self._world.change():
            return loading.play(self._world, name).id

    def create_session(
        self, title: str | None = "t", agent_name: str = "lead", created_at: datetime | None = None
    ) -> str:
        """A bare idle session, to drive by hand."""
        with self._world.change():
            agent, micros = self._bare_agent(agent_name), None if created_at is None else to_micros(created_at)
            return sessions.open_session(self._world, agent, self._bare_environment_id, title, micros).id

    def spawn_thread(self, sid: str, agent_name: str, message: str = "Please take this on.") -> str:
        world = self._world
        with world.change():
            session = world.session(sid)
            if session.announced != "running":
                turns.report_session(world, session, "running")
            child = turns.create_child(world, session, catalog.snapshot(self._bare_agent(agent_name)))
            turns.send_message(world, session, session.primary, child, message)
            turns.start(world, session, child)
            turns.read_inbox(world, session, child)
            return child.id

    def emit(self, sid: str, event: Json, thread_id: str | None = None, stream: bool = True) -> str:
        """Append any dict to one log, neither respelled nor cross-posted. Without `stream`, only the list has it."""
        with self._world.change():
            session, thread = self._world.locate(sid, thread_id)
            written = self._world.append(session, thread, event, stream=stream)
            turns.track_status(self._world, session, thread, written)
            return str(written["id"])

    def ask(
        self,
        sid: str,
        thread_id: str | None = None,
        name: str = "bash",
        input: Json | None = None,
        kind: str = "builtin",
        permission: str | None = "ask",
        idle: bool = True,
        server: str = "tracker",
    ) -> str:
        """Make a call that waits. An allowed built-in or MCP call waits for a self-hosted worker.

        A permission that is neither `ask` nor `allow` stands for one that the API adds later, and waits as `ask` does.
        """
        one_of(kind, "kind", *calls.CALL_EVENTS)
        verdict: Json = {}
        if permission == "deny":
            raise ApiError(400, "permission: a denied call does not wait")
        if permission is not None:
            verdict["evaluated_permission"] = permission
        if permission in ("ask", "allow"):
            verdict["evaluation"] = {"type": f"always_{permission}"}
        if kind == "custom":
            needs = "result" if permission in (None, "allow") else "confirmation"
        else:
            needs = "worker" if permission == "allow" else "confirmation"
        given = {"command": "ls"} if input is None else input
        step = {"call": name, "input": given, "server": server, "result": f"{name} finished.", "runs": 0.05}
        with self._world.change():
            session, thread = self._world.locate(sid, thread_id)
            turns.start(self._world, session, thread)
            call = calls.open_call(self._world, session, thread, step, kind, verdict, needs)
            if idle:
                turns.stop(self._world, session, thread)
            return call.id

    def answer(self, sid: str, cid: str, result: str = "allow", text: str | None = None) -> None:
        """Answer as another client would. `text` is the reason for a denial, or the result that a call waits for."""
        allow = one_of(result, "result", "allow", "deny") == "allow"
        with self._world.change():
            session = self._world.session(sid)
            if cid not in session.waiting():
                raise ApiError(400, f"{cid} is not waiting")
            inbound.accept(self._world, session, demo.reply_to(session.calls[cid], allow=allow, text=text))

    def start_workflow_run(self, sid: str, name: str = "Background work") -> str:
        """Open a run, which no interrupt ends. Returns its id."""
        with self._world.change():
            return workflows.start_run(self._world, self._world.session(sid), name)

    def end_workflow_run(self, sid: str, run_id: str, result: str = "completed") -> None:
        with self._world.change():
            workflows.end_run(self._world, self._world.session(sid), run_id, result)

    def create_deployment(self, name: str = "Nightly job", agent_name: str = "lead") -> str:
        with self._world.change():
            agent = catalog.register_agent(self._world, self._bare_agent(agent_name))
            return str(deployments.create(self._world, name, agent, self._bare_environment_id)["id"])

    def run_deployment(
        self,
        deployment_id: str,
        error: str | None = None,
        message: str = "The session could not be created.",
        trigger: str = "schedule",
        created_at: datetime | None = None,
    ) -> str:
        """Make a run, which starts a bare session or fails with this type of error. Returns the run's id."""
        world, failure = self._world, {"type": error, "message": message} if error else None
        with world.change():
            micros = world.clock.now if created_at is None else to_micros(created_at)
            return str(deployments.run(world, deployments.find(world, deployment_id), failure, trigger, micros)["id"])

    def archive_deployment(self, deployment_id: str) -> None:
        with self._world.change():
            deployments.archive(self._world, deployments.find(self._world, deployment_id))

    def delete_session(self, sid: str) -> None:
        """Delete a session, even one that runs."""
        with self._world.change():
            sessions.delete(self._world, self._world.session(sid), force=True)

    def archive_session(self, sid: str) -> None:
        """Archive a session, even one that runs."""
        with self._world.change():
            sessions.archive(self._world, self._world.session(sid), force=True)

    def start_load(self, sessions: int | list[str], rate: float, seconds: float) -> list[str]:
        """Write `rate` events a second in all, across these sessions or this many new ones. Returns their ids."""
        count = sessions if isinstance(sessions, int) else len(sessions)
        if not (1 <= count <= MAX_LOAD_SESSIONS and rate > 0 and 0 < rate * seconds <= MAX_LOAD_EVENTS):
            raise ValueError(f"a load has 1 to {MAX_LOAD_SESSIONS} sessions and 1 to {MAX_LOAD_EVENTS} events")
        with self._world.change():
            if isinstance(sessions, int):
                sessions = [self.create_session(f"Load {number + 1}") for number in range(count)]
            self._load = Load(self._world, [self._world.session(each) for each in sessions], rate, seconds)
            return self._load.session_ids

    def load_progress(self) -> Json | None:
        with self._world.change():
            return self._load.progress() if self._load else None

    def log(self, sid: str, thread_id: str | None = None) -> list[Json]:
        with self._world.change():
            session, thread = self._world.locate(sid, thread_id)
            entries = list(session_log(session) if thread_id is None else thread.log)
        return [json.loads(entry.body) for entry in entries]

    def session(self, sid: str) -> Json:
        with self._world.change():
            return dict(json.loads(session_view(self._world, self._world.session(sid))))

    def threads(self, sid: str) -> list[Json]:
        with self._world.change():
            session = self._world.session(sid)
            return [json.loads(encode(thread_view(self._world, session, each))) for each in session.threads.values()]

    def session_ids(self) -> list[str]:
        """Oldest first, archived ones included."""
        with self._world.change():
            return [session.id for session in self._world.by_creation]

    def waiting(self, sid: str) -> list[str]:
        with self._world.change():
            return self._world.session(sid).waiting()

    def replies(self, sid: str, cid: str) -> list[Json]:
        """Every answer to a call that was accepted over HTTP, as sent, repeats included."""
        with self._world.change():
            return list(self._world.replies.get((sid, cid), []))

    def open_streams(self, sid: str | None = None) -> int:
        return len(self._world.streams.of_session(sid))

    @property
    def received(self) -> list[Received]:
        """A copy of the latest API requests, oldest first."""
        return list(self.app.records.copy())

    def record_requests(self, enabled: bool = True) -> None:
        """Forget the requests so far, and say whether to record more."""
        self.app.records.clear()
        self.app.recording = enabled

    def _bare_agent(self, name: str) -> Json:
        if name not in self._bare_agents:
            self._bare_agents[name] = catalog.build_agent(self._world, {"name": name, "model": BARE_MODEL})
        return self._bare_agents[name]


async def _no_route(scope: Scope, receive: Receive, send: Send) -> None:
    raise ApiError(404, "Not found")
