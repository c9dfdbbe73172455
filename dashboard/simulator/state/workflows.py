"""Workflow runs: background work that stays open, whatever the session's status, until it is ended."""

from dashboard.simulator.state.model import Session
from dashboard.simulator.state.world import World
from dashboard.simulator.wire import ApiError, Json, new_id, one_of


def start_run(world: World, session: Session, name: str) -> str:
    run = {"workflow_run_id": new_id("wrun")}
    created: Json = {"type": "workflow_run.created", "name": name, "description": None, "phases": []}
    world.write(session, session.primary, created | run)
    world.write(session, session.primary, {"type": "workflow_run.status_running", **run})
    session.open_runs.append(run["workflow_run_id"])
    return run["workflow_run_id"]


def end_run(world: World, session: Session, run_id: str, result: str) -> None:
    one_of(result, "result", "completed", "stopped")
    if run_id not in session.open_runs:
        raise ApiError(404, f"No open workflow run: {run_id}")
    session.open_runs.remove(run_id)
    ended = {"type": "workflow_run.status_ended", "workflow_run_id": run_id, "result": {"type": result}}
    world.write(session, session.primary, ended)
