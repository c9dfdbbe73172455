"""The API's routes that describe what a session names by id."""

from dashboard.trace.fields import Json, label, mapping
from dashboard.upstream.budget import Urgency
from dashboard.upstream.client import Client, route

PAGE_SIZE = 100


async def environments(client: Client, urgency: Urgency, *, archived: bool = False) -> list[Json]:
    params: Json = {"limit": PAGE_SIZE, "include_archived": "true"} if archived else {"limit": PAGE_SIZE}
    return [mapping(each) async for page in client.pages(route("environments"), urgency, params) for each in page]


async def name_of(client: Client, kind: str, resource_id: str, urgency: Urgency) -> str:
    """`kind` is "vaults" or "deployments"."""
    found = await client.get(route(kind, resource_id), urgency)
    return label(found.get("display_name") or found.get("name"))
