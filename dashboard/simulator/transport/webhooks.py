"""Posts signed webhooks about sessions to one address, in order, from a thread of its own."""

import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPException
from urllib.request import ProxyHandler, Request, build_opener

from dashboard.simulator.wire import Json, encode, format_stamp, new_id

logger = logging.getLogger(__name__)

TYPE_OF_EVENT = {
    "session.status_running": "session.status_run_started",
    "session.status_idle": "session.status_idled",
    "session.status_rescheduled": "session.status_rescheduled",
    "session.status_terminated": "session.status_terminated",
    "session.thread_created": "session.thread_created",
    "session.thread_status_idle": "session.thread_idled",
    "session.thread_status_terminated": "session.thread_terminated",
    "session.updated": "session.updated",
    "session.deleted": "session.deleted",
}
MAX_TRIES = 3
_OWNER = {
    "organization_id": "00000000-0000-4000-8000-000000000001",
    "workspace_id": "00000000-0000-4000-8000-000000000002",
}


class WebhookSender:
    def __init__(self, url: str, key: str) -> None:
        from standardwebhooks import Webhook  # Imported here, since the demo sends none.

        self._url = url
        self._signer = Webhook(key)
        self._opener = build_opener(ProxyHandler({}))
        self._thread = ThreadPoolExecutor(1, "simulator-webhooks")

    def send(self, data: Json, micros: int, copies: int) -> None:
        event = {"type": "event", "id": new_id("whe"), "created_at": format_stamp(micros), "data": data | _OWNER}
        for _ in range(copies):
            self._thread.submit(self._post, str(event["id"]), encode(event))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _post(self, event_id: str, body: bytes) -> None:
        for _ in range(MAX_TRIES):
            now = datetime.now(UTC)
            headers = {
                "content-type": "application/json",
                "webhook-id": event_id,
                "webhook-timestamp": str(int(now.timestamp())),
                "webhook-signature": self._signer.sign(event_id, now, body),
            }
            with suppress(OSError, HTTPException):
                return self._opener.open(Request(self._url, body, headers), timeout=5).close()
        logger.warning("Dropped webhook %s after %d tries", event_id, MAX_TRIES)
