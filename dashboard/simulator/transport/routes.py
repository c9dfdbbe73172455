"""The API's routes."""

import bisect
import itertools
import json
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from dashboard.simulator.state import catalog, deployments, inbound, resources, sessions
from dashboard.simulator.state.model import Entry, Session
from dashboard.simulator.state.world import World, creation_order
from dashboard.simulator.transport import self_hosted
from dashboard.simulator.transport.gate import Received, json_response
from dashboard.simulator.transport.paging import TIME_FILTERS, Query, make_cursor, page_body, page_of
from dashboard.simulator.transport.views import agent_view, session_log, session_view, thread_view
from dashboard.simulator.wire import ApiError, Json, checked, encode, parse_stamp

PAGING = ("limit", "page")
STATUSES = ("idle", "running", "rescheduling", "terminated")
SESSION_FILTERS = ("statuses[]", "agent_id", "agent_version", "deployment_id", "memory_store_id", "include_archived")


def api_routes(world: World) -> list[Route]:
    session, thread = "/sessions/{sid}", "/sessions/{sid}/threads/{tid}"
    table: list[tuple[str, str, Callable[..., object]]] = [
        ("GET", "/sessions", list_sessions),
        ("POST", "/sessions", create_session),
        ("GET", session, get_session),
        ("POST", session, update_session),
        ("DELETE", session, delete_session),
        ("POST", f"{session}/archive", archive_session),
        ("GET", f"{session}/events", list_events),
        ("POST", f"{session}/events", send_events),
        ("GET", f"{session}/stream" if world.preview else f"{session}/events/stream", open_stream),
        ("GET", f"{session}/threads", list_threads),
        ("GET", thread, get_thread),
        ("POST", f"{thread}/archive", archive_thread),
        ("GET", f"{thread}/events", list_thread_events),
        ("GET", f"{thread}/stream", open_stream),
        ("GET", "/agents", list_agents),
        ("POST", "/agents", create_agent),
        ("GET", "/agents/{agent_id}", get_agent),
        ("POST", "/agents/{agent_id}", update_agent),
        ("POST", "/agents/{agent_id}/archive", archive_agent),
        ("GET", "/agents/{agent_id}/versions", list_agent_versions),
        ("GET", "/deployments", list_deployments),
        ("GET", "/deployments/{deployment_id}", get_deployment),
        ("GET", "/deployment_runs", list_deployment_runs),
        ("GET", "/environments", list_environments),
        ("POST", "/environments", create_environment),
        ("GET", "/environments/{environment_id}", get_environment),
        ("POST", "/vaults", create_vault),
        ("GET", "/vaults/{vault_id}", get_vault),
        ("GET", "/files", list_files),
        ("GET", "/files/{file_id}", get_file),
        ("GET", "/files/{file_id}/content", download_file),
    ]
    return [Route(f"/v1{path}", _endpoint(world, handler), methods=[method]) for method, path, handler in table]


def _endpoint(world: World, handler: Callable[..., object]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        if world.quirks.self_hosted:
            self_hosted.check(request.scope["received"])
        with world.change():
            result = handler(world, request.scope["received"], **request.path_params)
            if world.quirks.omit_empty_data and isinstance(result, bytes) and result.startswith(b'{"data":[]'):
                result = {key: value for key, value in json.loads(result).items() if key != "data"}
            return result if isinstance(result, Response) else json_response(result)

    return endpoint


def list_sessions(world: World, request: Received) -> bytes:
    query = Query(request.query, *PAGING, "order", *SESSION_FILTERS, *TIME_FILTERS)
    order, limit = query.order or "desc", query.number("limit", 1000) or 20
    keep = _session_filter(query)
    # The position is a sort key, not an index: sessions are deleted, and back-dated ones land in the middle.
    cursor = query.cursor(order, int, str, bool)
    if cursor and not query.in_period(cursor[0]):
        raise ApiError(400, "page: the created_at filter excludes the cursor's position")
    backwards = bool(cursor and cursor[2])
    everything, key = world.by_creation, (cursor[0], cursor[1]) if cursor else None
    if (order == "asc") != backwards:
        indexes = range(bisect.bisect_right(everything, key, key=creation_order) if key else 0, len(everything))
    else:
        end = bisect.bisect_left(everything, key, key=creation_order) if key else len(everything)
        indexes = range(end - 1, -1, -1)
    found = list(itertools.islice(filter(keep, map(everything.__getitem__, indexes)), limit + 1))
    more, rows = len(found) > limit, found[:limit]
    if backwards:
        rows.reverse()
    has_next, has_previous = (True, more) if backwards else (more, cursor is not None)
    return page_body(
        (session_view(world, session) for session in rows),
        next_page=make_cursor(order, *creation_order(rows[-1]), False) if rows and has_next else None,
        prev_page=make_cursor(order, *creation_order(rows[0]), True) if rows and has_previous else None,
    )


def _session_filter(query: Query) -> Callable[[Session], bool]:
    statuses, archived_too = query.many("statuses[]", *STATUSES) or set(STATUSES), query.flag("include_archived")
    agent_id, version = query.get("agent_id"), query.number("agent_version")
    if version and not agent_id:
        raise ApiError(400, "agent_version: needs agent_id")
    if query.get("memory_store_id"):
        return lambda _: False  # No simulated session has one.
    return lambda session: (
        session.status in statuses
        and (archived_too or session.archived_at is None)
        and agent_id in (None, session.agent["id"])
        and version in (None, session.agent["version"])
        and query.get("deployment_id") in (None, session.deployment_id)
        and query.in_period(session.created_at)
    )


def create_session(world: World, request: Received) -> bytes:
    return session_view(world, sessions.create(world, request.body))


def get_session(world: World, request: Received, sid: str) -> bytes:
    return session_view(world, world.session(sid))


def update_session(world: World, request: Received, sid: str) -> bytes:
    sessions.update(world, world.session(sid), request.body)
    return get_session(world, request, sid)


def archive_session(world: World, request: Received, sid: str) -> bytes:
    sessions.archive(world, world.session(sid))
    return get_session(world, request, sid)


def delete_session(world: World, request: Received, sid: str) -> Json:
    sessions.delete(world, world.session(sid))
    return {"id": sid, "type": "session_deleted"}


def list_events(world: World, request: Received, sid: str) -> bytes:
    query = Query(request.query, *PAGING, "order", "types[]", *TIME_FILTERS)
    types = query.many("types[]")

    def keep(entry: Entry) -> bool:
        return (not types or entry.type in types) and query.in_period(entry.micros)

    return page_of(session_log(world.session(sid)), query, lambda entry: entry.body, keep)


def send_events(world: World, request: Received, sid: str) -> Json:
    session = world.session(sid)
    return {"data": inbound.receive(world, session, checked(request.body, "body", {"events": list})["events"])}


def open_stream(world: World, request: Received, sid: str, tid: str | None = None) -> Response:
    previews = Query(request.query, "event_deltas[]").many("event_deltas[]", "agent.message", "agent.thinking")
    return world.streams.open(sid, world.locate(sid, tid)[1].id, previews)


def list_threads(world: World, request: Received, sid: str) -> bytes:
    session, query = world.session(sid), Query(request.query, *PAGING, "statuses[]")
    statuses = query.many("statuses[]", *STATUSES) or set(STATUSES)
    return page_of(
        list(session.threads.values()),
        query,
        lambda thread: encode(thread_view(world, session, thread)),
        lambda thread: thread.status in statuses,
    )


def get_thread(world: World, request: Received, sid: str, tid: str) -> Json:
    return thread_view(world, *world.locate(sid, tid))


def archive_thread(world: World, request: Received, sid: str, tid: str) -> Json:
    sessions.archive_thread(world, *world.locate(sid, tid))
    return get_thread(world, request, sid, tid)


def list_thread_events(world: World, request: Received, sid: str, tid: str) -> bytes:
    return page_of(world.locate(sid, tid)[1].log, Query(request.query, *PAGING), lambda entry: entry.body)


def _catalog_page(items: list[Json], query: Query, max_limit: int = 100) -> bytes:
    def keep(item: Json) -> bool:
        return query.in_period(parse_stamp(item["created_at"]))

    return page_of(items, query, encode, keep, order="desc", default_limit=20, max_limit=max_limit)


def list_agents(world: World, request: Received) -> bytes:
    query = Query(request.query, *PAGING, "include_archived", "created_at[gte]", "created_at[lte]")
    listed = [each for each in world.agents.values() if query.flag("include_archived") or not each["archived_at"]]
    return _catalog_page([agent_view(world, agent) for agent in listed], query)


def create_agent(world: World, request: Received) -> Json:
    return agent_view(world, catalog.create_agent(world, request.body))


def get_agent(world: World, request: Received, agent_id: str) -> Json:
    return agent_view(world, catalog.find_agent(world, agent_id, Query(request.query, "version").number("version")))


def list_agent_versions(world: World, request: Received, agent_id: str) -> bytes:
    versions = [agent_view(world, agent) for agent in catalog.agent_versions(world, agent_id)]
    return _catalog_page(versions, Query(request.query, *PAGING))


def update_agent(world: World, request: Received, agent_id: str) -> Json:
    return agent_view(world, catalog.update_agent(world, agent_id, request.body))


def archive_agent(world: World, request: Received, agent_id: str) -> Json:
    return agent_view(world, catalog.archive_agent(world, agent_id))


def list_deployments(world: World, request: Received) -> bytes:
    query = Query(request.query, *PAGING, "include_archived", "created_at[gte]", "created_at[lte]")
    listed = [each for each in world.deployments.values() if query.flag("include_archived") or not each["archived_at"]]
    return _catalog_page(listed, query)


def get_deployment(world: World, request: Received, deployment_id: str) -> Json:
    return deployments.find(world, deployment_id)


def list_deployment_runs(world: World, request: Received) -> bytes:
    query = Query(request.query, *PAGING, "deployment_id", "has_error", "trigger_type", *TIME_FILTERS)
    triggers = query.many("trigger_type", "schedule", "manual")
    runs = [
        run
        for run in world.deployment_runs
        if query.get("deployment_id") in (None, run["deployment_id"])
        and (query.get("has_error") is None or query.flag("has_error") == bool(run["error"]))
        and (not triggers or run["trigger_context"]["type"] in triggers)
    ]
    return _catalog_page(runs, query, max_limit=1000)


def list_environments(world: World, request: Received) -> bytes:
    return _catalog_page(list(world.environments.values()), Query(request.query, *PAGING, "include_archived"))


def create_environment(world: World, request: Received) -> Json:
    return catalog.create_environment(world, request.body)


def get_environment(world: World, request: Received, environment_id: str) -> Json:
    return catalog.find_environment(world, environment_id)


def create_vault(world: World, request: Received) -> Json:
    return resources.create_vault(world, request.body)


def get_vault(world: World, request: Received, vault_id: str) -> Json:
    return resources.find_vault(world, vault_id)


def list_files(world: World, request: Received) -> bytes:
    query = Query(request.query, *PAGING, "scope_id", "ids[]")
    scope, ids = query.get("scope_id"), query.many("ids[]")
    if ids and (len(ids) > 100 or query.get("page") or query.get("limit")):
        raise ApiError(400, "ids[]: at most 100, and not together with page or limit")
    files = [file for session in world.by_creation if scope in (None, session.id) for file in session.files]
    rows = [_file_metadata(file) for file in files if not ids or file["id"] in ids]
    return page_body(map(encode, rows)) if ids else _catalog_page(rows, query, max_limit=1000)


def get_file(world: World, request: Received, file_id: str) -> Json:
    return _file_metadata(_find_file(world, file_id))


def download_file(world: World, request: Received, file_id: str) -> Response:
    file = _find_file(world, file_id)
    return Response(file["text"].encode(errors="replace"), media_type=file["mime_type"])


def _file_metadata(file: Json) -> Json:
    return {key: value for key, value in file.items() if key != "text"}


def _find_file(world: World, file_id: str) -> Json:
    for session in world.by_creation:
        for file in session.files:
            if file["id"] == file_id:
                return file
    raise ApiError(404, f"File not found: {file_id}")
