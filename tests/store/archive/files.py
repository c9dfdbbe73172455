import io
import json
from functools import partial

from dashboard.actions import imports
from dashboard.store.archive import export
from dashboard.store.audit import Actor
from dashboard.store.models import Session

ONCALL = Actor("user", "oncall", role="admin")


def import_all(*contents, name="saved.json", **options):
    """Imports bytes, text, or values as JSON, each as a file."""
    texts = [content if isinstance(content, bytes | str) else json.dumps(content) for content in contents]
    files = [(name, partial(io.BytesIO, text.encode() if isinstance(text, str) else text)) for text in texts]
    return imports.import_files(ONCALL, files, **options)


class Refused(Exception):
    pass


def load(content, **options):
    """Imports one file, and returns the session."""
    [outcome] = import_all(content, **options)
    if not outcome.session_id:
        raise Refused(outcome.summary)
    return Session.objects.get(pk=outcome.session_id)


def exported(session_id="sesn_1"):
    with export.read_snapshot():
        return "".join(export.as_json(Session.objects.get(pk=session_id)))
