import base64
import json
from datetime import UTC, datetime

from django.test import Client
from standardwebhooks import Webhook

SIGNING_KEY = "whsec_" + base64.b64encode(b"0" * 32).decode()
PATH = "/webhooks/anthropic"


def about(session_id, kind="session.status_idled"):
    return json.dumps({"type": "event", "id": "whe_1", "data": {"type": kind, "session_id": session_id}}).encode()


def signed(body, key=SIGNING_KEY, at=None):
    at = at or datetime.now(UTC)
    signature = Webhook(key).sign("whe_1", at, body)
    return {"webhook-id": "whe_1", "webhook-timestamp": str(int(at.timestamp())), "webhook-signature": signature}


def post(body, headers=None, path=PATH):
    headers = signed(body) if headers is None else headers
    return Client(enforce_csrf_checks=True).post(path, body, "application/json", headers=headers)
