"""Tells a Managed Agents event from a record of another tool, and names the common tools by their records' shapes."""

from dashboard.trace.fields import Json, label

_EVENT_FAMILIES = ("user.", "agent.", "session.", "span.", "system.", "workflow_run.")

_BY_FIELDS = {
    "a Claude Code transcript": ("type sessionId", "type leafUuid", "type messageId snapshot"),
    "Claude Code or Agent SDK output": ("type session_id subtype", "type session_id message"),
    "a Claude.ai export": ("chat_messages",),
    "a ChatGPT export": ("mapping current_node", "mapping title"),
    "a Codex log": ("type timestamp payload",),
    "a Gemini CLI log": ("sessionId projectHash",),
    "an OpenAI API response": ("object choices", "object output"),
    "an OpenTelemetry trace": ("resourceSpans", "traceId spanId"),
    "a LangSmith trace": ("run_type inputs",),
    "a Langfuse trace": ("observations",),
    "a Messages API or chat transcript": ("role content", "messages"),
}
_BY_TYPE = {
    "a Messages API stream": ("message_start",),
    "a Codex log": ("thread.started",),
    "an OpenAI API stream": ("response.created",),
}


def is_event_type(name: object) -> bool:
    return label(name).startswith(_EVENT_FAMILIES)


def name_of(record: Json) -> str:
    """Such as "a Codex log". Empty if the record may be an event, or its shape is not known."""
    if is_event_type(record.get("type")) or "processed_at" in record:
        return ""
    for name, shapes in _BY_FIELDS.items():
        if any(record.keys() >= set(fields.split()) for fields in shapes):
            return name
    return next((name for name, types in _BY_TYPE.items() if record.get("type") in types), "")
