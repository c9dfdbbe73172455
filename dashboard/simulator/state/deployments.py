"""Deployments and their runs. No schedule fires by itself: a control makes each run."""

from dashboard.simulator.state import sessions
from dashboard.simulator.state.world import World
from dashboard.simulator.wire import ApiError, Json, format_stamp, new_id, one_of, text_blocks

PASSING_ERRORS = ("session_rate_limited_error", "session_creation_rejected_error")
PAUSING_ERRORS = (
    *(f"{each}_archived_error" for each in ("agent", "environment", "vault", "memory_store", "workspace")),
    *(f"{each}_not_found_error" for each in ("environment", "vault", "file", "skill", "session_resource")),
    "organization_disabled_error",
    "mcp_egress_blocked_error",
    "self_hosted_resources_unsupported_error",
    "unknown_error",
)


def create(world: World, name: str, agent: Json, environment_id: str) -> Json:
    now = format_stamp(world.clock.now)
    deployment: Json = {
        "id": new_id("depl"),
        "type": "deployment",
        "name": name,
        "description": None,
        "agent": {"type": "agent", "id": agent["id"], "version": agent["version"]},
        "environment_id": environment_id,
        "initial_events": [{"type": "user.message", "content": text_blocks("Do the nightly job.")}],
        "metadata": {},
        "resources": [],
        "vault_ids": [],
        "async_tools": {"type": "disabled"},
        "schedule": {"type": "cron", "expression": "0 3 * * *", "timezone": "UTC", "last_run_at": None},
        "status": "active",
        "paused_reason": None,
        "created_at": now,
        "updated_at": now,
        "archived_at": None,
    }
    world.deployments[deployment["id"]] = deployment
    world.workspace_changed = True
    return deployment


def find(world: World, deployment_id: str) -> Json:
    if deployment_id not in world.deployments:
        raise ApiError(404, f"Deployment not found: {deployment_id}")
    return world.deployments[deployment_id]


def archive(world: World, deployment: Json) -> None:
    """An archived deployment says that it is active."""
    now = format_stamp(world.clock.now)
    deployment.update(status="active", paused_reason=None, updated_at=now, archived_at=now)
    world.workspace_changed = True


def run(world: World, deployment: Json, error: Json | None, trigger: str, micros: int) -> Json:
    if deployment["archived_at"]:
        raise ApiError(400, f"{deployment['id']} is archived")
    is_scheduled, at = one_of(trigger, "trigger", "schedule", "manual") == "schedule", format_stamp(micros)
    session_id = None
    if error is None:
        agent = world.agents[deployment["agent"]["id"]]
        session = sessions.open_session(world, agent, deployment["environment_id"], deployment["name"], micros)
        session.deployment_id, session_id = deployment["id"], session.id
    elif one_of(error["type"], "error", *PAUSING_ERRORS, *PASSING_ERRORS) in PAUSING_ERRORS and is_scheduled:
        deployment.update(status="paused", paused_reason={"type": "error", "error": {"type": error["type"]}})
    if is_scheduled:
        deployment["schedule"]["last_run_at"] = at
    record = {
        "id": new_id("drun"),
        "type": "deployment_run",
        "deployment_id": deployment["id"],
        "agent": deployment["agent"],
        "trigger_context": {"type": trigger, **({"scheduled_at": at} if is_scheduled else {})},
        "session_id": session_id,
        "error": error,
        "created_at": at,
    }
    world.deployment_runs.append(record)
    world.workspace_changed = True
    return record
