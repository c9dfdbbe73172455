import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import anthropic

from dashboard.simulator import Simulator
from tests.support.waiting import until
from tests.support.webhooks import SIGNING_KEY


def test_the_official_sdk_unwraps_its_webhooks_which_can_be_lost_or_repeated():
    sim, events = Simulator(pace=0), []
    unwrap = anthropic.Anthropic(api_key="unused", webhook_key=SIGNING_KEY).beta.webhooks.unwrap

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            events.append(unwrap(body.decode(), headers=dict(self.headers)))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with sim.sending_webhooks(f"http://127.0.0.1:{server.server_port}/", SIGNING_KEY):
            sim.ask(session_id := sim.create_session())
            sim.faults.lose_webhooks()
            sim.create_session()
            sim.faults.clear()
            sim.faults.repeat_webhooks()
            sim.delete_session(session_id)
            until(lambda: len(events) == 6)
        server.shutdown()

    kinds = ["created", "status_run_started", "thread_idled", "status_idled", "deleted", "deleted"]
    assert [(event.data.type, event.data.session_id) for event in events] == [
        (f"session.{kind}", session_id) for kind in kinds
    ]
    assert len({event.id for event in events}) == 5
    for event in events:
        type(event).model_validate(event.to_dict())
