"""A served simulator with an HTTP client, and strict validation against the SDK's models."""

import functools
import json
import time
from contextlib import contextmanager

import anthropic
import httpx
from pydantic import TypeAdapter

from dashboard.simulator import Simulator, SimulatorServer

HEADERS = {"x-api-key": "sim-key", "anthropic-version": "2023-06-01", "anthropic-beta": "managed-agents-2026-04-01"}
adapter_for = functools.cache(TypeAdapter)


class Api(httpx.Client):
    def __init__(self, **options):
        self.sim = Simulator(**{"pace": 0, **options})
        self.server = SimulatorServer(self.sim).start()
        super().__init__(base_url=f"{self.server.url}/v1", headers=HEADERS, verify=False, trust_env=False)

    def sdk(self):
        return anthropic.Anthropic(api_key="sim-key", base_url=self.server.url, max_retries=0, timeout=10)

    def post_events(self, sid, *events):
        return self.post(f"/sessions/{sid}/events", json={"events": events})

    def rows(self, path, **params):
        return self.get(path, params=params).raise_for_status().json()["data"]

    def create(self, path, **body):
        return self.post(path, json=body).raise_for_status().json()

    @contextmanager
    def frames(self, path, **params):
        with self.stream("GET", path, params=params) as response:
            frames = split_frames(response.raise_for_status())
            assert next(frames) == b": connected"
            yield frames


def split_frames(response):
    buffer = b""
    for chunk in response.iter_raw():
        *frames, buffer = (buffer + chunk).split(b"\n\n")
        yield from frames


def event_in(frame):
    return json.loads(frame.removeprefix(b"event: message\ndata: "))


def read_until(frames, kind):
    events = [event_in(next(frames))]
    while events[-1]["type"] != kind:
        events.append(event_in(next(frames)))
    return events


def validate(model, value):
    """The SDK builds its objects without validating them, so pydantic is asked directly."""
    adapter_for(model).validate_json(json.dumps(value), strict=True, extra="forbid")


def wait_until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return result


def types(events):
    return [event["type"] for event in events]


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def stop_reason(sim, sid):
    return of_type(sim.log(sid), "session.status_idle")[-1]["stop_reason"]


def confirm(call_id, result="allow", **more):
    return {"type": "user.tool_confirmation", "tool_use_id": call_id, "result": result, **more}


def custom_result(call_id, text="42", **more):
    content = [{"type": "text", "text": text}]
    return {"type": "user.custom_tool_result", "custom_tool_use_id": call_id, "content": content, **more}


def message(text="Go on"):
    return {"type": "user.message", "content": [{"type": "text", "text": text}]}


def budget(cents):
    return {"type": "limit", "max_list_cost": {"amount": str(cents), "currency": "USD"}}


def waiting_child(sim, **options):
    sid = sim.create_session()
    tid = sim.spawn_thread(sid, "reviewer")
    return sid, tid, sim.ask(sid, tid, **options)
