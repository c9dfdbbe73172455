"""The API's agent routes."""

import re
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from dashboard.trace.fields import Json, label, mapping
from dashboard.upstream.budget import Urgency
from dashboard.upstream.client import Client, route
from dashboard.upstream.errors import ApiError

PAGE_SIZE = 100
MAX_AGENT_PAGES = 10


class Listing(NamedTuple):
    agents: list[Json]
    is_whole: bool


async def agents(client: Client, urgency: Urgency) -> Listing:
    """The newest unarchived agents."""
    return await _first(client.pages(route("agents"), urgency, {"limit": PAGE_SIZE}), MAX_AGENT_PAGES)


async def page(client: Client, urgency: Urgency, limit: int, cursor: str) -> Json:
    params = {"limit": min(limit, PAGE_SIZE)} | ({"page": cursor} if cursor else {})
    return await client.get(route("agents"), urgency, params)


async def versions(client: Client, urgency: Urgency, agent_id: str) -> Listing:
    return await _first(client.pages(route("agents", agent_id, "versions"), urgency, {"limit": PAGE_SIZE}), 1)


async def agent(client: Client, urgency: Urgency, agent_id: str, version: int | None = None) -> Json:
    return await client.get(route("agents", agent_id), urgency, {} if version is None else {"version": version})


async def create(client: Client, body: Json) -> Json:
    try:
        return await client.post(route("agents"), body)
    except ApiError as error:
        if error.status == 400 and re.search("web[_ ](search|fetch|tool)", str(error)):
            advice = "Set web_search and web_fetch to off, or turn web_tools on in a self-hosted server's settings."
            error.args = (f"{str(error).removesuffix('.')}. {advice}",)
        raise


async def _first(pages: AsyncIterator[list[Any]], max_pages: int) -> Listing:
    found: list[Json] = []
    async for items in pages:
        found += [item for item in items if label(mapping(item).get("id"))]
        max_pages -= 1
        if not max_pages:
            return Listing(found, is_whole=len(items) < PAGE_SIZE)
    return Listing(found, is_whole=True)
