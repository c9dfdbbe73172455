"""Tool calls, from the call event to its result."""

from dashboard.simulator.state import usage
from dashboard.simulator.state.model import Call, Session, Thread
from dashboard.simulator.state.world import World
from dashboard.simulator.wire import Json, text_blocks, text_of

CALL_EVENTS = {"builtin": "agent.tool_use", "mcp": "agent.mcp_tool_use", "custom": "agent.custom_tool_use"}
RESULT_EVENTS = {"builtin": ("agent.tool_result", "tool_use_id"), "mcp": ("agent.mcp_tool_result", "mcp_tool_use_id")}


def open_call(
    world: World, session: Session, thread: Thread, step: Json, kind: str, verdict: Json, needs: str | None
) -> Call:
    event = {"type": CALL_EVENTS[kind], "name": step["call"], "input": step.get("input", {}), **verdict}
    if kind == "mcp":
        event["mcp_server_name"] = step["server"]
    call_id = world.write(session, thread, event, cross_post=needs is not None)
    call = Call(call_id, thread.id, kind, step["call"], verdict.get("evaluated_permission"), needs, step)
    session.calls[call_id] = call
    thread.open_calls.append(call_id)
    return call


def denied(call: Call) -> bool:
    return call.permission == "deny" or (call.confirmation or {}).get("result") == "deny"


def finish_call(world: World, session: Session, thread: Thread, call: Call) -> None:
    """Give a call its result, and switch to the step's denial branch if it was denied."""
    step = call.step
    if denied(call):
        reason = (call.confirmation or {}).get("deny_message")
        name = f"mcp__{step['server']}__{call.name}" if call.kind == "mcp" else call.name
        text = f"Permission to use {name} has been rejected." + (f" Rejection message: {reason}" if reason else "")
        _write_result(world, session, thread, call, text_blocks(text), is_error=True)
        thread.variables["reason"] = reason or "no reason was given"
        thread.steps = list(step.get("on_deny", thread.steps))
    elif call.result is not None:
        thread.variables["result"] = text_of(call.result.get("content"))
        if call.result.get("is_error"):
            thread.variables["reason"] = thread.variables["result"] or "the tool failed"
            thread.steps = list(step.get("on_deny", thread.steps))
    else:
        _write_result(world, session, thread, call, _content(step), is_error=step.get("is_error", False))
        if call.name in ("web_search", "web_fetch"):
            usage.count(thread, **{call.name: 1})
    _close(thread, call)


def abandon_calls(world: World, session: Session, thread: Thread) -> None:
    for call in [session.calls[call_id] for call_id in thread.open_calls]:
        if call.confirmation in session.queued:
            world.dequeue(session, call.confirmation)
        _write_result(world, session, thread, call, text_blocks("The tool call was interrupted."), is_error=True)
        call.interrupted = call.unanswered
        _close(thread, call)


def _close(thread: Thread, call: Call) -> None:
    thread.open_calls.remove(call.id)
    call.needs, call.step = None, {}


def _write_result(
    world: World, session: Session, thread: Thread, call: Call, content: list[Json], *, is_error: bool
) -> None:
    kind, key = RESULT_EVENTS.get(call.kind, RESULT_EVENTS["builtin"])
    world.write(session, thread, {"type": kind, key: call.id, "content": content, "is_error": is_error})


def _content(step: Json) -> list[Json]:
    content = text_blocks(step["result"]) if "result" in step else []
    for source in step.get("sources", []):
        found = {"source": source["url"], "title": source["title"], "content": text_blocks(source["text"])}
        content.append({"type": "search_result", "citations": {"enabled": True}, **found})
    if "png" in step:
        data = "".join(step["png"].split())
        content.append({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}})
    return content
