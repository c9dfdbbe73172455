"""The preview's spellings. The rest of the simulator uses the current ones."""

from dashboard.simulator.state.model import Session
from dashboard.simulator.wire import Json

DIALECTS = ("current", "preview")


def preview_event(session: Session, event: Json) -> Json | None:
    """Respell an event, or return None for one that the preview did not have."""
    kind = event["type"]
    if kind.startswith("session.thread_status_"):
        # The preview reports one thread state only: a child has finished its work.
        finished = event.get("stop_reason", {}).get("type") == "end_turn"
        if not finished or event["session_thread_id"] == session.primary.id:
            return None
        return {**_without(event, "stop_reason", "agent_name"), "type": "session.thread_idle"}
    if kind == "session.thread_created":
        model = session.threads[event["session_thread_id"]].model
        return {**_without(event, "agent_name", "workflow_run_id"), "model": model}
    if kind in ("agent.thread_message_sent", "agent.thread_message_received"):
        side = "to" if kind.endswith("sent") else "from"
        rest = _without(event, f"{side}_session_thread_id", f"{side}_agent_name")
        return {**rest, f"{side}_thread_id": event[f"{side}_session_thread_id"]}
    return event


def preview_thread(thread: Json, name: str) -> Json:
    return {**_without(thread, "agent", "workflow_run_id"), "agent_name": name}


def preview_agent(agent: Json) -> Json:
    callable_agents = [
        {"type": "agent", "id": member["id"], "version": member["version"]} for member in roster_of(agent)
    ]
    return {**_without(agent, "multiagent"), "callable_agents": callable_agents}


def roster_of(agent: Json) -> list[Json]:
    """The agents that a coordinator may call, in either form of `multiagent`."""
    multiagent = agent.get("multiagent") or {}
    members = multiagent.get("agents") or multiagent.get("subagents", {}).get("predefined_agents", [])
    return [member for member in members if member["type"] == "agent"]


def _without(source: Json, *keys: str) -> Json:
    return {key: value for key, value in source.items() if key not in keys}
