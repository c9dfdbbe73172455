"""The text of a message while the model writes it. Pieces may be dropped, and the final event replaces them all."""

from typing import TypedDict

from dashboard.trace.fields import Json, label, mapping


class Preview(TypedDict):
    thread_id: str
    event_id: str
    index: int
    """Of the content block that `text` continues."""
    text: str


def preview_of(log: str, frame: Json) -> Preview | None:
    delta = mapping(frame.get("delta"))
    event_id, index, text = label(frame.get("event_id")), delta.get("index"), mapping(delta.get("content")).get("text")
    if not (event_id and text and isinstance(text, str)):
        return None
    return Preview(thread_id=log, event_id=event_id, index=index if type(index) is int else 0, text=text)
