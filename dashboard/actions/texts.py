from dashboard.actions.errors import check_length
from dashboard.actions.remote.gateway import redact_key
from dashboard.trace.fields import storable
from dashboard.trace.text.newlines import crlf_to_lf


def clean_text(text: str, name: str, limit: int) -> str:
    """What a person typed, fit to store, to show to others and to send to the API. `name` is for the refusal."""
    text = crlf_to_lf(text)
    check_length(text, name, limit)
    return redact_key(storable(text))
