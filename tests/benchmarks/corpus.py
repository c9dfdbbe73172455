"""Seeded multi-agent sessions, with text whose word frequencies fall off as in real prose."""

import itertools
import random
from datetime import timedelta

from tests.support import events as build

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = ["".join(parts) for parts in itertools.islice(itertools.product(SYLLABLES, repeat=3), 0, 300_000, 6)]
AGENTS = ["reviewer", "test-writer", "researcher", "auditor", "release-manager"]


class Corpus:
    def __init__(self, seed=1):
        self.random = random.Random(seed)
        weights = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
        self._lines = [" ".join(self.random.choices(WORDS, cum_weights=weights, k=12)) for _ in range(40_000)]

    def text(self, lines):
        return "\n".join(self.random.choices(self._lines, k=self.random.randint(1, 2 * lines)))

    def session(self, number, started_at, events, threads, waiting=False):
        """The session object, its thread objects, and its logs by thread id. It has exactly `events` events."""
        self._clock = started_at
        children = [f"sthr_{number}_{child}" for child in range(1, threads)]
        logs = {log: [] for log in ["", *children]}
        names = {child: AGENTS[index % len(AGENTS)] for index, child in enumerate(children)}
        written = self._turns(names)
        for log, event in itertools.islice(written, events - 2):
            logs[log].append(self._stamped(event))
        cost = {"list_cost": {"amount": str(self.random.randint(1, 10 * events)), "currency": "USD"}}
        last = build.ask(input={"command": self.text(1)}) if waiting else build.idle()
        logs[""] += [self._stamped(build.event("session.usage", usage=cost)), self._stamped(last)]
        times = {"created_at": started_at.isoformat(), "updated_at": self._clock.isoformat()}
        agent = {"name": f"lead-{number % 8}"}
        session = build.session_object(f"sesn_{number:06}", title=self.text(1)[:60], agent=agent, usage=cost, **times)
        primary = {"id": f"sthr_{number}_0", "parent_thread_id": None, "agent": agent, "status": "idle", **times}
        rest = [{**primary, "id": c, "parent_thread_id": primary["id"], "agent": {"name": names[c]}} for c in children]
        return session, [primary, *rest], logs

    def _turns(self, names):
        yield "", build.running()
        yield "", build.message(self.text(4), type="user.message")
        for child, name in names.items():
            yield "", build.thread_created(child, name)
        for child in itertools.cycle(names):
            yield "", build.message(self.text(4), type="agent.thread_message_sent", to_session_thread_id=child)
            yield "", build.running(child)
            for _ in range(self.random.randint(2, 8)):
                yield from self._step(child)
            yield "", build.idle(thread=child)
            yield "", build.message(self.text(8), type="agent.thread_message_received", from_session_thread_id=child)

    def _step(self, child):
        yield child, (start := build.event("span.model_request_start", id=self._id()))
        yield child, build.message(f"**{self.text(1)[:30]}**\n\n{self.text(5)}")
        asks = self.random.random() < 0.01
        path = "/workspace/{}/{}.py".format(*self.random.choices(WORDS[:300], k=2))
        edit = {"file_path": path, "old_string": self.text(2), "new_string": self.text(3)}
        calls = [("bash", {"command": f"pytest {path}"}), ("read", {"file_path": path}), ("edit", edit)]
        name, input = self.random.choice(calls)
        call = build.call(name, input, permission="ask" if asks else "allow", id=self._id())
        yield ("", {**call, "session_thread_id": child}) if asks else (child, call)
        usage = {"input_tokens": 40, "output_tokens": 300, "cache_read_input_tokens": 9000}
        yield child, build.event("span.model_request_end", model_request_start_id=start["id"], model_usage=usage)
        if asks:
            yield "", build.confirm(call, session_thread_id=child)
        yield child, build.result(call, self.text(20), is_error=self.random.random() < 0.02)

    def _stamped(self, event):
        self._clock += timedelta(seconds=self.random.expovariate(1))
        keeps_id = event["type"] in ("span.model_request_start", "agent.tool_use")
        return {**event, "id": event["id"] if keeps_id else self._id(), "processed_at": self._clock.isoformat()}

    def _id(self):
        return f"sevt_{self.random.getrandbits(96):024x}"
