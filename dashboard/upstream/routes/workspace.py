"""Finds out which workspace a key belongs to."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing

from dashboard.trace.fields import label, mapping
from dashboard.trace.workspace import KeyWorkspace, StoredWorkspace
from dashboard.upstream.budget import Urgency
from dashboard.upstream.client import Client, route


async def identify(
    client: Client, urgency: Urgency, stored: StoredWorkspace, is_any_stored: Callable[[list[str]], Awaitable[bool]]
) -> KeyWorkspace:
    """Takes one read if there are ids to compare. Otherwise it lists sessions until it finds a stored one."""
    params = {"limit": 100, "include_archived": "true"}
    async with (
        aclosing(Client(client.connection, client.budget)) as unrestricted,
        aclosing(unrestricted.pages(route("sessions"), urgency, params)) as pages,
    ):
        async for page in pages:
            workspace_id = unrestricted.last_workspace_id
            if (workspace_id and stored.id) or not stored.has_sessions:
                return KeyWorkspace(workspace_id)
            if await is_any_stored([label(mapping(session).get("id")) for session in page]):
                return KeyWorkspace(workspace_id)
        return KeyWorkspace(unrestricted.last_workspace_id, lacks_stored_sessions=True)
