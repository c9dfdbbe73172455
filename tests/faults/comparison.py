"""Compares what Threadboard holds with the simulator's own record. Each check yields its differences."""

import json
from collections import Counter, defaultdict

from dashboard.trace.decoding import TOO_DEEP
from dashboard.trace.fields import text_of
from tests.faults.workload import RULE

OUTSIDE = {"type": "outside", "name": "outside Threadboard"}


class Comparison:
    def __init__(self, sim, api, calls):
        self._sim = sim
        self._api = api
        self._calls = calls
        self.compared = Counter()

    def differences(self):
        self.compared.clear()
        requests, entries = defaultdict(list), defaultdict(list)
        for request in self._listed("/requests"):
            requests[request["call_id"]].append(request)
        for entry in self._listed("/audit"):
            entries[entry["call_id"]].append(entry)
            self.compared["audit entries"] += 1
        for call in self._calls:
            self.compared[f"calls {call.fate}"] += 1
            for what, found, expected in self._facts(call, requests.pop(call.id, []), entries[call.id]):
                if found != expected:
                    yield f"Call {call.number} ({call.fate}, {call.id}): {what}: {found}, expected {expected}"
        yield from (f"Nobody made the request {call_id}" for call_id in requests)
        ours = {session["id"] for session in self._listed("/sessions") if not session["deleted_at"]}
        if differing := ours ^ set(self._sim.session_ids()):
            yield f"Sessions that only one side has: {sorted(differing)}"
        for session_id in self._sim.session_ids():
            self.compared["sessions"] += 1
            yield from self._logs(session_id)

    def _logs(self, session_id):
        for thread in self._sim.threads(session_id):
            thread_id = thread["id"] if thread["parent_thread_id"] else None
            address = f"/sessions/{session_id}{f'/threads/{thread_id}' if thread_id else ''}/events"
            theirs, ours = self._sim.log(session_id, thread_id), self._listed(address)
            self.compared.update(logs=1, events=len(theirs))
            if ours != theirs and _with_deep_values_parsed(ours) != theirs:
                their_ids, our_ids = (Counter(event["id"] for event in log) for log in (theirs, ours))
                lost, extra = [*their_ids - our_ids], [*our_ids - their_ids]
                yield f"{address}: " + (f"lost {lost}, extra {extra}" if lost or extra else "changed or out of order")

    def _facts(self, call, requests, entries):
        """Yields a name, what was found and what should have been."""
        decider = result = words = None
        if call.fate == "outside":
            decider, (result, words) = OUTSIDE, call.answer_of("outside")
        elif call.fate == "ruled":
            decider, result, words = {"type": "rule", "name": RULE["name"]}, "allow", ""
        elif call.responses:
            winner = call.responses[0].json()["decided_by"]["name"]
            decider, (result, words) = {"type": "user", "name": winner}, call.answer_of(winner)
            for name, response in zip(call.approvers, call.responses, strict=True):
                told = response.json()
                yield f"{name} was told", (told["decided_by"], told["result"]), (decider, result)
                yield f"{name} lost, but got 202", name != winner and response.status_code == 202, False
        sent = [_substance(reply) for reply in self._sim.replies(call.session_id, call.id)]
        is_ours = bool(call.approvers) or call.fate == "ruled"
        yield "the API accepted", sent, [(result, words)] if is_ours else []
        held = [(each["state"], each["thread_id"], each["result"], each["decided_by"]) for each in requests]
        yield "its request", held, [("answered" if decider else "pending", call.thread_id, result, decider)]
        withdrawn = [({"type": "user", "name": name}, call.answer_of(name)[0]) for name in [call.withdrawn_by] if name]
        for action, expected in {
            "request.decided": withdrawn + ([(decider, result)] if is_ours else []),
            "request.withdrawn": withdrawn,
            "request.answered": [(decider, result)] if decider else [],
        }.items():
            audited = [
                ({key: entry["actor"][key] for key in ("type", "name")}, entry["details"]["result"])
                for entry in entries
                if entry["action"] == action
            ]
            yield f"the audit's {action}", sorted(audited, key=str), sorted(expected, key=str)

    def _listed(self, address):
        rows, paging = [], {"limit": 1000}
        while (response := self._api.get(address, params=paging)).status_code != 404:
            page = response.raise_for_status().json()
            rows += page["data"]
            if not page["next_page"]:
                break
            paging["page"] = page["next_page"]
        return rows


def _with_deep_values_parsed(value):
    """Threadboard keeps what is nested too deep as text, which must still hold all of it."""
    if isinstance(value, dict):
        return {key: _with_deep_values_parsed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_deep_values_parsed(item) for item in value]
    return json.loads(value.removeprefix(TOO_DEEP)) if isinstance(value, str) and value.startswith(TOO_DEEP) else value


def _substance(reply):
    if reply["type"] == "user.custom_tool_result":
        return "error" if reply["is_error"] else "ok", text_of(reply["content"])
    return reply["result"], reply.get("deny_message", "")
