"""Which user events the API refuses, and with what answer."""

from dashboard.simulator.state import turns
from dashboard.simulator.state.model import Call, Session
from dashboard.simulator.state.world import World
from dashboard.simulator.wire import ApiError, Json, Shape, checked, one_of, type_of

RESULT_FIELDS: Shape = {"content": list, "is_error": bool}
EVENT_SHAPES: dict[str, tuple[Shape, Shape]] = {
    "user.message": ({"content": list}, {}),
    "user.interrupt": ({}, {"session_thread_id": str}),
    "user.tool_confirmation": ({"tool_use_id": str, "result": str}, {"deny_message": str}),
    "user.custom_tool_result": ({"custom_tool_use_id": str}, RESULT_FIELDS),
    "user.tool_result": ({"tool_use_id": str}, RESULT_FIELDS),
}
REPLIES = ("user.tool_confirmation", "user.custom_tool_result", "user.tool_result")


def call_id_of(reply: Json) -> str:
    return str(reply.get("custom_tool_use_id") or reply.get("tool_use_id"))


def check_shape(world: World, event: Json, where: str) -> None:
    kind = type_of(event, where, *EVENT_SHAPES)
    required, optional = EVENT_SHAPES[kind]
    if world.preview and kind in REPLIES:
        optional = {**optional, "session_thread_id": str}
        if kind == "user.custom_tool_result" and "custom_tool_use_id" not in event:
            required = {"tool_use_id": str}
    checked(event, where, {"type": str, **required}, optional)
    is_message = kind == "user.message"
    if is_message and not event["content"]:
        raise ApiError(400, f"{where}.content: must not be empty")
    for block in event.get("content") or []:
        kinds = ("text", "image", "document", *(() if is_message else ("search_result",)))
        if type_of(block, f"{where}.content[]", *kinds) == "text":
            checked(block, f"{where}.content[]", {"type": str, "text": str})
            if is_message and not block["text"].strip():
                raise ApiError(400, f"{where}.content[].text: must not be empty")
    if kind == "user.tool_confirmation":
        allowed = one_of(event["result"], f"{where}.result", "allow", "deny") == "allow"
        if allowed and event.get("deny_message") is not None:
            raise ApiError(400, f"{where}.deny_message: only allowed when result is deny")


def check_batch(world: World, session: Session, events: list[Json]) -> None:
    """Check a whole request of well-formed events before any of it is applied, as one refused event fails them all."""
    if session.archived_at is not None or session.status == "terminated":
        raise ApiError(400, f"Cannot send events to archived session: {session.id}")
    if not events:
        raise ApiError(400, "events: must not be empty")
    for index, event in enumerate(events):
        where = f"events[{index}]"
        earlier = [*session.queued, *events[:index]]
        if event["type"] == "user.message":
            _check_message(session, earlier, where)
        elif event["type"] == "user.interrupt":
            _, thread = world.locate(session.id, event.get("session_thread_id") or None)
            if thread.status == "terminated":
                raise ApiError(400, f"{where}: thread {thread.id} is terminated")
        else:
            _check_reply(world, session, event, earlier)


def _check_message(session: Session, earlier: list[Json], where: str) -> None:
    if session.busy:
        return
    if turns.paused_by_budget(session):
        raise ApiError(400, f"Invalid user.message event at {where}: the session has reached its budget")
    answered = {call_id_of(event) for event in earlier if event["type"] in REPLIES}
    interrupted = {event.get("session_thread_id") or None for event in earlier if event["type"] == "user.interrupt"}
    owed = [
        call_id
        for call_id in session.waiting()
        if call_id not in answered and not interrupted & {None, session.calls[call_id].thread_id}
    ]
    if owed and not session.async_tools:
        raise ApiError(
            400,
            f"Invalid user.message event at {where}: waiting on responses to events [{', '.join(owed)}]; "
            "only confirmations, results or an interrupt may be sent",
        )


def _check_reply(world: World, session: Session, reply: Json, earlier: list[Json]) -> None:
    if reply["type"] == "user.tool_result":
        raise ApiError(403, "Only the environment's worker may send user.tool_result")
    call_id = call_id_of(reply)
    call = session.calls.get(call_id)
    confirming = reply["type"] == "user.tool_confirmation"
    if call is None or call.interrupted or (confirming and call.confirmation and world.quirks.refuse_repeats):
        raise ApiError(400, f"no non-archived thread is waiting on tool_use_id {call_id}")
    if world.preview:
        expected = call.thread_id if session.threads[call.thread_id].is_child else ""
        if (given := reply.get("session_thread_id") or "") != expected:
            raise ApiError(400, f'session_thread_id "{given}" does not match the originating event\'s "{expected}"')
    if confirming and call.needs != "confirmation" and not call.confirmation:
        raise ApiError(400, f"No pending tool permission request found for tool_use_id {call_id}")
    if not confirming and not _takes_result(call, earlier):
        raise ApiError(400, f"{call_id} is not a custom tool call that is waiting for a result")


def _takes_result(call: Call, earlier: list[Json]) -> bool:
    confirmations = (each for each in earlier if each["type"] == "user.tool_confirmation")
    confirmation = call.confirmation or next((each for each in confirmations if each["tool_use_id"] == call.id), {})
    return call.kind == "custom" and (call.permission in (None, "allow") or confirmation.get("result") == "allow")
