import io
import json

from dashboard.actions import imports
from dashboard.store.archive import export
from dashboard.store.audit import Actor
from dashboard.store.models import Session

ONCALL = Actor("user", "oncall", role="admin")


def load(content):
    """Imports bytes, text, or a value as JSON, and returns the session."""
    content = content if isinstance(content, bytes | str) else json.dumps(content)
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return Session.objects.get(pk=imports.import_file(ONCALL, "saved.json", file).session_id)


def exported(session_id="sesn_1"):
    with export.read_snapshot():
        return "".join(export.as_json(Session.objects.get(pk=session_id)))
