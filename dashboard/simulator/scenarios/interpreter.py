"""Plays a thread's script, one step at a time. Its whole position is in the thread's fields."""

import mimetypes
import re
from collections.abc import Callable

from dashboard.simulator.scenarios import improvise
from dashboard.simulator.state import calls, turns, usage
from dashboard.simulator.state.model import Session, Thread
from dashboard.simulator.state.toolsets import evaluate
from dashboard.simulator.state.world import World
from dashboard.simulator.wire import Json, encode, format_stamp, new_id, text_blocks, text_of

MODEL_SECONDS = 1.2
TOOL_SECONDS = 0.6
BEAT_SECONDS = 0.05
DELTAS_PER_MESSAGE = 12
PLACEHOLDER = re.compile(r"\{(message|reason|replies|result)\}")


class Player:
    """One thread of one session. Each action returns the seconds until the next step, or None to stop."""

    def __init__(self, world: World, session: Session, thread: Thread) -> None:
        self.world = world
        self.session = session
        self.thread = thread

    def wake(self, *, quietly: bool = False, delay: float = BEAT_SECONDS) -> None:
        turns.start(self.world, self.session, self.thread, quietly=quietly)
        self.schedule(delay)

    def wake_if_free(self) -> None:
        """Wake for new input, unless the thread is at work, blocked or out of budget."""
        thread = self.thread
        if thread.status == "idle" and not thread.open_calls and thread.stop_reason != "budget_reached":
            self.wake()

    def schedule(self, delay: float) -> None:
        self.thread.timer = timer = new_id("step")
        self.world.mark_changed(self.session)
        self.world.clock.after(delay, lambda: self._advance(timer))

    def resume_after_answers(self) -> None:
        answered = [self.session.calls[call_id] for call_id in self.thread.open_calls]
        runs = [call for call in answered if call.result is None and not calls.denied(call)]
        delay = max((call.step.get("runs", TOOL_SECONDS) for call in runs), default=BEAT_SECONDS)
        self.wake(quietly=self.thread.is_child, delay=delay)

    def halt(self) -> None:
        """Drop the script and whatever is in flight."""
        thread = self.thread
        thread.timer = None
        if thread.request:
            self._end_request(None)
        calls.abandon_calls(self.world, self.session, thread)
        thread.steps, thread.owes_reply = [], False

    def _advance(self, timer: str) -> None:
        if timer == self.thread.timer and self.session.id in self.world.sessions:
            self.thread.timer = None
            self.world.mark_changed(self.session)
            delay = self._step()
            if delay is not None:
                self.schedule(delay)

    def _step(self) -> float | None:
        world, session, thread = self.world, self.session, self.thread
        if thread.request:
            return self._continue_request(thread.request)
        if session.blockers(thread):
            return self._stop()
        turns.start(world, session, thread)
        for call_id in list(thread.open_calls):
            calls.finish_call(world, session, thread, session.calls[call_id])
        self._read_input()
        if not thread.steps:
            return self._end_turn()
        verb = verb_of(thread.steps[0])
        if verb == "wait":
            if any(child.owes_reply for child in session.children):
                return self._stop()
            del thread.steps[0]
            return 0
        if verb == "output":
            return self._output(thread.steps.pop(0))
        if usage.over_budget(session):
            return self._stop("budget_reached")
        step = thread.steps.pop(0)
        if step.get("times", 1) > 1:
            thread.steps.insert(0, {**step, "times": step["times"] - 1})
        return self._begin_request(self._fill(step))

    def _stop(self, reason: str = "end_turn") -> float | None:
        turns.stop(self.world, self.session, self.thread, reason)
        return None

    def _read_input(self) -> None:
        session, thread = self.session, self.thread
        turns.read_inbox(self.world, session, thread)
        if thread.is_child or any(event["type"] == "user.interrupt" for event in session.queued):
            return
        for message in [event for event in session.queued if event["type"] == "user.message"]:
            self.world.dequeue(session, message)
            thread.variables["message"] = text_of(message["content"])
            if thread.steps:
                thread.steps = improvise.acknowledgement() + thread.steps
            else:
                thread.variables.pop("replies", None)
                thread.steps = improvise.turn(session)

    def _end_turn(self) -> float | None:
        if self.thread.owes_reply:
            self._reply(f"[child {self.thread.id} completed but produced no text output]")
        if self.thread.is_advisor:
            turns.stop(self.world, self.session, self.thread, settle=False)
            turns.report_status(self.world, self.session, self.thread, "terminated")
            turns.settle_session(self.world, self.session)
            return None
        return self._stop()

    def _reply(self, text: str | None = None) -> None:
        """Tell the coordinator. It wakes before the child idles, so the session does not look finished between."""
        if text is not None:
            turns.deliver(self.thread, self.session.primary, text)
        self.thread.owes_reply = False
        Player(self.world, self.session, self.session.primary).wake_if_free()

    def _fill(self, step: Json) -> Json:
        def fill(text: str) -> str:
            return PLACEHOLDER.sub(lambda match: self.thread.variables.get(match[1], ""), text)

        return {
            key: fill(value) if key in ("say", "report", "message", "text") else value for key, value in step.items()
        }

    def _write(self, event: Json) -> str:
        return self.world.write(self.session, self.thread, event)

    def _preview(self, kind: str, frame: Json) -> None:
        self.world.streams.publish(self.thread.id, encode(frame), preview_of=kind)

    def _begin_request(self, step: Json) -> float:
        text = step.get("say", "")
        size = max(8, len(text) // DELTAS_PER_MESSAGE + 1)
        chunks = [text[start : start + size] for start in range(0, len(text), size)]
        self.thread.request = request = {
            "step": step,
            "start_id": self._write({"type": "span.model_request_start"}),
            "event_id": new_id("sevt"),
            "chunks": chunks,
            "interval": step.get("takes", MODEL_SECONDS) / (len(chunks) + 1),
        }
        if kind := {"say": "agent.message", "think": "agent.thinking"}.get(verb_of(step)):
            self._preview(kind, {"type": "event_start", "event": {"type": kind, "id": request["event_id"]}})
        return float(request["interval"])

    def _continue_request(self, request: Json) -> float | None:
        if not request["chunks"]:
            return MODEL_ACTIONS[verb_of(request["step"])](self, request["step"], request["event_id"])
        delta = {"type": "content_delta", "index": 0, "content": {"type": "text", "text": request["chunks"].pop(0)}}
        self._preview("agent.message", {"type": "event_delta", "event_id": request["event_id"], "delta": delta})
        return float(request["interval"])

    def _end_request(self, output: object) -> float:
        """Close the span. With no output, the request failed and costs nothing."""
        request, self.thread.request = self.thread.request or {}, None
        tokens = usage.NO_TOKENS if output is None else usage.charge(self.thread, len(str(output)))
        span = {"model_request_start_id": request["start_id"], "is_error": output is None, "model_usage": tokens}
        self._write({"type": "span.model_request_end", **span})
        return BEAT_SECONDS

    def _say(self, step: Json, event_id: str) -> float:
        self._write({"id": event_id, "type": "agent.message", "content": text_blocks(step["say"])})
        return self._end_request(step["say"])

    def _think(self, step: Json, event_id: str) -> float:
        self._write({"id": event_id, "type": "agent.thinking"})
        return self._end_request(step)

    def _call(self, step: Json, _: str) -> float | None:
        if "result" in step:
            step = {**step, "result": step["result"].replace("{now}", format_stamp(self.world.clock.now)[:19] + "Z")}
        kind, verdict = evaluate(self.thread.agent, step["call"], step.get("server"))
        asks = verdict.get("evaluated_permission") == "ask"
        needs = "confirmation" if asks else "result" if kind == "custom" else None
        calls.open_call(self.world, self.session, self.thread, step, kind, verdict, needs)
        self._end_request(step.get("input", {}))
        if needs:
            return 0
        return None if step.get("hangs") else float(step.get("runs", TOOL_SECONDS))

    def _delegate(self, step: Json, _: str) -> float:
        agent = next(member for member in self.session.roster if step["delegate"] in (member["id"], member["name"]))
        return self._assign(turns.create_child(self.world, self.session, agent), step)

    def _follow_up(self, step: Json, event_id: str) -> float:
        for child in self.session.children:
            if child.name == step["follow_up"] and child.status != "terminated":
                return self._assign(child, step)
        # Its thread was archived meanwhile, so a new one takes the work if the roster has that agent.
        if any(member["name"] == step["follow_up"] for member in self.session.roster):
            return self._delegate({**step, "delegate": step["follow_up"]}, event_id)
        return self._end_request(step["message"])

    def _assign(self, child: Thread, step: Json) -> float:
        turns.send_message(self.world, self.session, self.thread, child, step["message"])
        child.steps, child.owes_reply = child.steps + step["script"], True
        Player(self.world, self.session, child).wake_if_free()
        return self._end_request(step["message"])

    def _consult(self, step: Json, _: str) -> float:
        advisor = turns.create_child(self.world, self.session, {"type": "advisor", "model": step["consult"]})
        advisor.steps, advisor.owes_reply = list(step["script"]), True
        Player(self.world, self.session, advisor).wake()
        return self._end_request(step["consult"])

    def _report(self, step: Json, _: str) -> float:
        turns.send_message(self.world, self.session, self.thread, self.session.primary, step["report"])
        self._end_request(step["report"])
        self._reply()
        return 0

    def _error(self, step: Json, _: str) -> float | None:
        world, session, thread = self.world, self.session, self.thread
        retry = step.get("retry", "exhausted")
        self._end_request(None)
        error = {"type": step["error"], "message": step["message"], "retry_status": {"type": retry}}
        self._write({"type": "session.error", "error": error})
        if retry == "retrying":
            turns.report_status(world, session, thread, "rescheduled")
            if session.status == "rescheduling":
                turns.report_session(world, session, "rescheduled")
            return MODEL_SECONDS
        # A failed thread gets no thread idle event. A child's own log ends as if it were the session.
        thread.steps, thread.stop_reason = [], "retries_exhausted"
        turns.set_status(world, session, thread, "idle")
        if thread.is_child:
            self._write({"type": "session.status_idle", "stop_reason": {"type": "retries_exhausted"}})
            self._reply(f"[child {thread.id} failed: {step['message']}]")
        turns.settle_session(world, session)
        turns.stamp_late_answers(world, session, thread)
        if not thread.is_child and any(event["type"] == "user.message" for event in session.queued):
            self.wake()
        return None

    def _output(self, step: Json) -> float:
        name, text = step["output"], self._fill(step)["text"]
        self.session.files.append(
            {
                "id": new_id("file"),
                "type": "file",
                "filename": name,
                "mime_type": "text/markdown" if name.endswith(".md") else mimetypes.guess_type(name)[0] or "text/plain",
                "size_bytes": len(text.encode(errors="replace")),
                "created_at": format_stamp(self.world.touch(self.session)),
                "downloadable": True,
                "expires_at": None,
                "scope": {"type": "session", "id": self.session.id},
                "text": text,
            }
        )
        write = {"file_path": f"/mnt/session/outputs/{name}", "content": text}
        self.thread.steps.insert(0, {"call": "write", "input": write, "result": f"Wrote {write['file_path']}"})
        return 0


MODEL_ACTIONS: dict[str, Callable[[Player, Json, str], float | None]] = {
    "say": Player._say,
    "think": Player._think,
    "call": Player._call,
    "delegate": Player._delegate,
    "follow_up": Player._follow_up,
    "consult": Player._consult,
    "report": Player._report,
    "error": Player._error,
}
VERBS = (*MODEL_ACTIONS, "wait", "output")


def verb_of(step: Json) -> str:
    return next(verb for verb in VERBS if verb in step)
