"""The API's routes that start and steer sessions. None of these writes is safe to repeat."""

from dashboard.trace.fields import Json
from dashboard.upstream.client import Client, route


def message(text: str) -> Json:
    return {"type": "user.message", "content": [{"type": "text", "text": text}]}


def interrupt(thread_id: str = "") -> Json:
    return {"type": "user.interrupt"} | ({"session_thread_id": thread_id} if thread_id else {})


async def create_environment(client: Client, name: str, networking: Json) -> Json:
    """Without `networking`, the API would give it unrestricted access."""
    config = networking if networking["type"] == "self_hosted" else {"type": "cloud", "networking": networking}
    return await client.post(route("environments"), {"name": name, "config": config})


async def create_session(
    client: Client, agent_id: str, environment_id: str, *, title: str, text: str, budget_cents: int | None, more: Json
) -> Json:
    body: Json = {"agent": agent_id, "environment_id": environment_id, **more}
    if title:
        body["title"] = title
    if text:
        body["initial_events"] = [message(text)]
    if budget_cents is not None:
        body["budget"] = _budget(budget_cents)
    return await client.post(route("sessions"), body)


async def send_events(client: Client, session_id: str, events: list[Json]) -> Json:
    return await client.post(route("sessions", session_id, "events"), {"events": events})


async def change_budget(client: Client, session_id: str, cents: int | None) -> Json:
    return await client.post(route("sessions", session_id), {"budget": None if cents is None else _budget(cents)})


async def archive_session(client: Client, session_id: str) -> Json:
    return await client.post(route("sessions", session_id, "archive"), {})


async def archive_thread(client: Client, session_id: str, thread_id: str) -> Json:
    return await client.post(route("sessions", session_id, "threads", thread_id, "archive"), {})


def _budget(cents: int) -> Json:
    return {"type": "limit", "max_list_cost": {"amount": str(cents), "currency": "USD"}}
