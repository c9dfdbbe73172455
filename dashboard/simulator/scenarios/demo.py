"""The demo: finished sessions from the last two weeks, and lanes that each keep one job going."""

import itertools
from pathlib import Path

from dashboard.simulator.scenarios.loading import play, read_toml
from dashboard.simulator.state import inbound, sessions, turns
from dashboard.simulator.state.model import Call, Session
from dashboard.simulator.state.world import World
from dashboard.simulator.wire import SECOND, Json, text_blocks

PLAN_FILE = Path(__file__).parents[1] / "demo.toml"
CHECK_SECONDS = 0.25
# However fast the pace, a job that needs nobody must not flood the workspace.
MIN_PAUSE_SECONDS = 1.0


def start(world: World) -> None:
    plan = read_toml(PLAN_FILE)
    if not world.demo:
        for past in plan["history"]:
            _play_in_the_past(world, past)
        world.demo.update(started_at=world.clock.now, lanes={})
        world.workspace_changed = True
    _tend(world, plan["lanes"])


def reply_to(call: Call, *, allow: bool, text: str | None) -> Json:
    """The event that gives a call what it waits for."""
    if call.needs == "confirmation":
        verdict = {"result": "allow"} if allow else {"result": "deny", "deny_message": text}
        return {"type": "user.tool_confirmation", "tool_use_id": call.id, **verdict}
    result = {"content": text_blocks(text or call.step.get("result", "Done.")), "is_error": not allow}
    if call.needs == "worker":
        return {"type": "user.tool_result", "tool_use_id": call.id, **result}
    return {"type": "user.custom_tool_result", "custom_tool_use_id": call.id, **result}


def _play_in_the_past(world: World, past: Json) -> None:
    clock = world.clock
    with clock.rewound(past["hours_ago"] * 3600):
        session = play(world, past["scenario"], past.get("title"))
        delays = itertools.cycle(past.get("answer_after", [20]))
        clock.skip_ahead()
        while waiting := session.waiting():
            call = session.calls[waiting[0]]
            reason = past.get("deny", {}).get(call.name)
            clock.now += next(delays) * SECOND
            inbound.accept(world, session, reply_to(call, allow=reason is None, text=reason))
            clock.skip_ahead()
        if past.get("archive"):
            clock.now += 600 * SECOND
            sessions.archive(world, session)


def _tend(world: World, lanes: list[Json]) -> None:
    """A lane starts its next job only when the last has ended, which bounds the requests that wait."""
    now, pace = world.clock.now, world.clock.pace
    for lane in lanes:
        name = lane["scenario"]
        last = world.demo["lanes"].get(name)
        if last is None:
            due = world.demo["started_at"] + lane["starts_after"] * pace * SECOND
        else:
            session = world.sessions.get(last["session_id"])
            if session and not _ended(session):
                continue
            due = (session.updated_at if session else 0) + max(MIN_PAUSE_SECONDS, lane["pause"] * pace) * SECOND
        if now >= due:
            run = last["run"] + 1 if last else 1
            title = lane["title"].format(number=lane["first_number"] + run - 1)
            world.demo["lanes"][name] = {"session_id": play(world, name, title).id, "run": run}
            world.workspace_changed = True
    world.clock.after(CHECK_SECONDS, lambda: _tend(world, lanes), paced=False)


def _ended(session: Session) -> bool:
    if session.status == "terminated":
        return True
    return not (session.busy or session.blockers() or session.queued or turns.paused_by_budget(session))
