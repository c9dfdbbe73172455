"""Compares what Threadboard holds with the simulator's own record. Each check yields its differences."""

from collections import Counter, defaultdict

from dashboard.trace.fields import text_of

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
        for session_id in self._sim.session_ids():
            self.compared["sessions"] += 1
            yield from self._logs(session_id)

    def _logs(self, session_id):
        for thread in self._sim.threads(session_id):
            thread_id = thread["id"] if thread["parent_thread_id"] else None
            address = f"/sessions/{session_id}{f'/threads/{thread_id}' if thread_id else ''}/events"
            theirs, ours = self._sim.log(session_id, thread_id), self._listed(address)
            self.compared.update(logs=1, events=len(theirs))
            if ours != theirs:
                their_ids, our_ids = (Counter(event["id"] for event in log) for log in (theirs, ours))
                lost, extra = [*their_ids - our_ids], [*our_ids - their_ids]
                yield f"{address}: " + (f"lost {lost}, extra {extra}" if lost or extra else "changed or out of order")

    def _facts(self, call, requests, entries):
        """Yields a name, what was found and what should have been."""
        decider = result = words = None
        if call.fate == "outside":
            decider, (result, words) = OUTSIDE, call.answer_of("outside")
        elif call.responses:
            winner = call.responses[0].json()["decided_by"]["name"]
            decider, (result, words) = {"type": "user", "name": winner}, call.answer_of(winner)
            for name, response in zip(call.approvers, call.responses, strict=True):
                told = response.json()
                yield f"{name} was told", (told["decided_by"], told["result"]), (decider, result)
                yield f"{name} lost, but got 202", name != winner and response.status_code == 202, False
        sent = [_substance(reply) for reply in self._sim.replies(call.session_id, call.id)]
        yield "the API accepted", sent, [(result, words)] if call.approvers else []
        held = [(each["state"], each["thread_id"], each["result"], each["decided_by"]) for each in requests]
        yield "its request", held, [("answered" if decider else "pending", call.thread_id, result, decider)]
        for action, is_due in (("request.decided", call.approvers), ("request.answered", decider)):
            audited = [
                ({key: entry["actor"][key] for key in ("type", "name")}, entry["details"]["result"])
                for entry in entries
                if entry["action"] == action
            ]
            yield f"the audit's {action}", audited, [(decider, result)] if is_due else []

    def _listed(self, address):
        rows, paging = [], {"limit": 1000}
        while (response := self._api.get(address, params=paging)).status_code != 404:
            page = response.raise_for_status().json()
            rows += page["data"]
            if not page["next_page"]:
                break
            paging["page"] = page["next_page"]
        return rows


def _substance(reply):
    if reply["type"] == "user.custom_tool_result":
        return "error" if reply["is_error"] else "ok", text_of(reply["content"])
    return reply["result"], reply.get("deny_message", "")
