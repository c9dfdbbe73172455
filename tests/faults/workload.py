"""Agents that make calls, and the people and programs that answer them."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count, cycle

import httpx

from tests.support.waiting import until

APPROVERS = ("approver", "second")
SUBAGENTS = ("reviewer", "tester")
PATIENCE = 120
RULE = {"name": "Formatting", "action": "allow", "tool": "bash", "input": {"command": "make format"}}
_SPREAD_SECONDS = 1.5
_FATES = {"decided": 5, "raced": 3, "outside": 2}
_TOOLS = {"builtin": "bash", "mcp": "file_issue", "custom": "look_up"}
_FIRST_EXTRA_NUMBER = 100_000


@dataclass
class Call:
    number: int
    session: int
    agent: str
    kind: str
    fate: str
    """`decided` by one approver, `raced` by both, answered `outside`, `ruled` by `RULE`, or `left` waiting."""
    allows: bool
    approvers: list[str]
    """The first answers as `allows` says, and the second the opposite."""
    delay: float
    permission: str = "ask"
    more_input: dict = field(default_factory=dict)
    withdrawn_by: str = ""
    """Who gave the opposite answer first, and took it back."""
    session_id: str = ""
    thread_id: str | None = None
    id: str = ""
    responses: list[httpx.Response] = field(default_factory=list)

    def answer_of(self, name):
        """The result, and the words that go with it. They differ for each call and each person."""
        allows = self.allows != (name in (*self.approvers[1:], self.withdrawn_by))
        words = f"{name} on call {self.number}"
        if self.kind == "custom":
            return ("ok" if allows else "error"), words
        return ("allow", "") if allows else ("deny", words)


def plan(random, sessions, decisions, waves):
    """A list of calls for each wave. The first session is on an open page, so every wave has a call in it."""
    planned, turns = [[] for _ in range(waves)], cycle(range(sessions))

    def add(wave, session, agent, kind, fate):
        approvers = random.sample(APPROVERS, {"decided": 1, "raced": 2}.get(fate, 0))
        allows, delay = random.random() < 0.6, random.uniform(0, _SPREAD_SECONDS)
        wave.append(Call(sum(map(len, planned)), session, agent, kind, fate, allows, approvers, delay))

    for number in range(decisions):
        wave, agent = planned[number * waves // decisions], random.choice(("lead", *SUBAGENTS))
        # A fault waits until it has hit, so it must be sure of a confirmation to hit.
        add(wave, next(turns) if wave else 0, agent, *_kind_and_fate(random, is_first=not wave))
    for wave in planned[::3]:
        add(wave, random.randrange(sessions), "bystander", "builtin", "left")
    return planned


def _kind_and_fate(random, is_first):
    if is_first:
        return "builtin", "raced"
    return random.choice(("builtin", "builtin", "mcp", "custom")), *random.choices([*_FATES], _FATES.values())


class Workload:
    def __init__(self, sim, clients):
        self._sim = sim
        self._clients = clients
        self._pool = ThreadPoolExecutor(100)
        self._waves = []
        self._is_over = False
        self._extra_numbers = count(_FIRST_EXTRA_NUMBER)
        self._extra_answers = []
        self.teams = {}
        self.calls = []

    def close(self):
        self._is_over = True
        self._pool.shutdown(cancel_futures=True)

    def team(self, number):
        """A session's id and its agents' thread ids. It starts when it is first needed, so often during a fault."""
        if number not in self.teams:
            session_id = self._sim.create_session(f"Job {number}")
            threads = {name: self._sim.spawn_thread(session_id, name) for name in SUBAGENTS}
            self.teams[number] = session_id, {"lead": None, **threads}
        return self.teams[number]

    def start(self, wave):
        for call in wave:
            call.session_id, threads = self.team(call.session)
            # A call that is left would hold up the later ones of its thread.
            is_left = call.fate == "left"
            call.thread_id = self._sim.spawn_thread(call.session_id, call.agent) if is_left else threads[call.agent]
        self.calls += wave
        self._waves.append([self._pool.submit(self._play, call) for call in wave])

    def ask(self, fate="decided", session_id=None, **fields):
        """Makes one more call now, from a new subagent, and in a new session unless one is given."""
        number = next(self._extra_numbers)
        approvers = [APPROVERS[0]] if fate == "decided" else []
        call = Call(number, number, "specialist", "builtin", fate, True, approvers, 0, **fields)
        call.session_id = session_id or self._sim.create_session(f"Job {number}")
        call.thread_id = self._sim.spawn_thread(call.session_id, call.agent)
        self.calls.append(call)
        self._ask(call)
        return call

    def answer(self, call):
        """Has a call from `ask` answered in the background."""
        self._extra_answers.append(self._pool.submit(self._answer, call))

    def wait_until_listed(self, call):
        self._insist(call, "never became a request", lambda: self._is_listed(call))

    def withdraw(self, call):
        address = f"/sessions/{call.session_id}/requests/{call.id}/decision"
        client = self._clients[call.withdrawn_by]
        # The answer is 409 for the moment that a try is in flight.
        self._insist(call, "could not be withdrawn", lambda: client.delete(address).status_code == 200)

    def finish(self):
        self.wait()
        for future in self._extra_answers:
            future.result()

    def wait(self, but_for=0):
        """Until all but the latest waves are decided. Their delivery may still be under way."""
        while len(self._waves) > but_for:
            for future in self._waves.pop(0):
                future.result()

    def _play(self, call):
        time.sleep(call.delay)
        self._ask(call)
        self._answer(call)

    def _ask(self, call):
        message = {"type": "agent.message", "content": [{"type": "text", "text": f"Next is step {call.number}."}]}
        self._sim.emit(call.session_id, message, call.thread_id)
        permission = None if call.kind == "custom" else call.permission
        given = RULE["input"] if call.fate == "ruled" else {"command": f"make step-{call.number}", **call.more_input}
        call.id = self._sim.ask(call.session_id, call.thread_id, _TOOLS[call.kind], given, call.kind, permission)

    def _answer(self, call):
        if call.fate == "outside":
            time.sleep(call.delay)
            self._sim.answer(
                call.session_id, call.id, "allow" if call.allows else "deny", call.answer_of("outside")[1] or None
            )
        elif call.approvers:
            self.wait_until_listed(call)
            with ThreadPoolExecutor() as racers:
                call.responses = list(racers.map(lambda name: self.decide(call, name), call.approvers))

    def _is_listed(self, call):
        return call.id in self._clients[APPROVERS[0]].get("/requests", params={"session_id": call.session_id}).text

    def decide(self, call, name):
        result, words = call.answer_of(name)
        if call.kind == "custom":
            route, body = "result", {"text": words, "is_error": result == "error"}
        else:
            route, body = "decision", {"result": result, "reason": words}

        def post():
            response = self._clients[name].post(f"/sessions/{call.session_id}/requests/{call.id}/{route}", json=body)
            return response.status_code in (202, 409) and response.json().get("decided_by") and response

        return self._insist(call, f"took no answer from {name}", post)

    def _insist(self, call, complaint, attempt):
        """Tries again, as a script would, when a request dies with its server."""

        def surviving():
            try:
                return self._is_over or attempt()
            except httpx.TransportError:
                return False

        try:
            return until(surviving, PATIENCE, every=0.4)
        except AssertionError:
            raise AssertionError(f"Call {call.number} ({call.session_id} {call.id}) {complaint}.") from None
