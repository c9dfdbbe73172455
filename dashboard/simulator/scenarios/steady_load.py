"""A steady, bounded flow of events for benchmarks."""

import random
import time

from dashboard.simulator.state import turns
from dashboard.simulator.state.model import Session
from dashboard.simulator.state.world import World
from dashboard.simulator.wire import Json, text_blocks

TICK_SECONDS = 0.002
MAX_BURST = 200
WORDS_PER_EVENT = 120
STEMS = ("cart", "order", "refund", "ledger", "price", "stock", "batch", "coupon", "invoice", "token", "queue", "tax")
ENDINGS = ("", "s", "_id", "_total", "_key", ".py", "_at", "_log", "_rate", "_test", "_map", "_row")


class Load:
    """Writes `rate` events a second for `seconds`, taking the sessions in turn."""

    def __init__(self, world: World, sessions: list[Session], rate: float, seconds: float) -> None:
        self.session_ids = [session.id for session in sessions]
        self.total = round(rate * seconds)
        self.sent = 0
        self.done = False
        self._world = world
        self._sessions = sessions
        self._rate = rate
        self._last_calls: dict[str, str] = {}
        self._random = random.Random(0)
        self._words = self._random.choices([stem + ending for stem in STEMS for ending in ENDINGS], k=20_000)
        for session in sessions:
            turns.start(world, session, session.primary)
        self._began = time.monotonic()
        world.clock.after(0, self._tick, paced=False)

    def progress(self) -> Json:
        return {"session_ids": self.session_ids, "total": self.total, "sent": self.sent, "done": self.done}

    def _tick(self) -> None:
        world = self._world
        due = min(self.total, int((time.monotonic() - self._began) * self._rate), self.sent + MAX_BURST)
        for number in range(self.sent, due):
            lap, place = divmod(number, len(self._sessions))
            session = self._sessions[place]
            if session.id in world.sessions:
                # Latency is measured from the stamp, so each event reads the clock again.
                world.clock.read()
                event = world.append(session, session.primary, self._event(session, lap))
                self._last_calls[session.id] = event["id"]
        self.sent = due
        if self.sent < self.total:
            world.clock.after(TICK_SECONDS, self._tick, paced=False)
            return
        for session in self._sessions:
            if session.id in world.sessions:
                turns.stop(world, session, session.primary)
        self.done = True

    def _event(self, session: Session, lap: int) -> Json:
        start = self._random.randrange(len(self._words) - WORDS_PER_EVENT)
        text = " ".join(self._words[start : start + WORDS_PER_EVENT - start % 40])
        if lap % 3 == 0:
            return {"type": "agent.message", "content": text_blocks(text)}
        if lap % 3 == 1:
            call = {"name": "bash", "input": {"command": f"echo {text}"}, "evaluated_permission": "allow"}
            return {"type": "agent.tool_use", **call}
        result = {"tool_use_id": self._last_calls[session.id], "content": text_blocks(text), "is_error": False}
        return {"type": "agent.tool_result", **result}
