"""What kind of thing an event is, whose it is, and which call it belongs to."""

import hashlib
import json
from enum import StrEnum
from typing import Any

import msgspec

from dashboard.trace import dialect
from dashboard.trace.fields import Json, encode, encode_quickly, label, mapping, moment, sequence, to_stamp

PRIMARY = ""
"""Stands for the session's own log, and for the coordinator's thread that writes it."""

QUEUED = 2**62
"""The position of a user event that the API has not processed yet: after everything else."""

MAX_EVENT_BYTES = 16 * 1024 * 1024
OMITTED = "threadboard_omitted"
"""The field that marks an event past the size limit. It maps each dropped field to its size."""

OUTCOME_DEFINED = "user.define_outcome"
"""A task that comes with a rubric. Its words are in `description`, and it has no `content`."""

RUN_CREATED, RUN_ENDED = "workflow_run.created", "workflow_run.status_ended"

ROUTINE_STOP_REASONS = ("", "end_turn", "requires_action")
"""Any other stop reason is shown to the reader of a transcript."""

_MAX_KEPT_FIELD_SIZE = 64 * 1024


class Category(StrEnum):
    MESSAGE = "message"
    DELEGATION = "delegation"
    CALL = "call"
    CONFIRMATION = "confirmation"
    RESULT = "result"
    ERROR = "error"
    STATUS = "status"
    SPAN = "span"
    OTHER = "other"


CATEGORIES = {
    event_type: category
    for category, event_types in {
        Category.MESSAGE: ["user.message", OUTCOME_DEFINED, "system.message", "agent.message"],
        Category.DELEGATION: ["agent.thread_message_sent", "agent.thread_message_received"],
        Category.CALL: ["agent.tool_use", "agent.mcp_tool_use", "agent.custom_tool_use"],
        Category.CONFIRMATION: ["user.tool_confirmation"],
        Category.RESULT: ["agent.tool_result", "agent.mcp_tool_result", "user.tool_result", "user.custom_tool_result"],
        Category.ERROR: ["session.error", "workflow_run.error"],
        Category.STATUS: [
            "user.interrupt",
            "session.deleted",
            "session.status_running",
            "session.status_idle",
            "session.status_rescheduled",
            "session.status_terminated",
            "session.thread_created",
            "session.thread_status_running",
            "session.thread_status_idle",
            "session.thread_status_rescheduled",
            "session.thread_status_terminated",
        ],
        Category.SPAN: ["span.model_request_start", "span.model_request_end", "agent.thinking", "session.usage"],
    }.items()
    for event_type in event_types
}
REPLIES = (Category.CONFIRMATION, Category.RESULT)
PREVIEW_TYPES = ("event_start", "event_delta")


class Event(msgspec.Struct, frozen=True):
    """One event of one log. Any JSON value makes one, so that nothing the API sends can stop a log."""

    log: str
    id: str
    type: str
    category: Category
    stamp: int | None
    thread_id: str
    call_id: str
    data: Json

    @classmethod
    def read(cls, log: str, value: Any) -> "Event":
        data = value if isinstance(value, dict) else {"value": value}
        event_type = dialect.event_type(data)
        category = CATEGORIES.get(event_type, Category.OTHER)
        event_id = label(data.get("id")) or _id_from_content(data)
        processed_at = moment(data.get("processed_at"))
        answered_call = dialect.answered_call(data) if category in REPLIES else ""
        return cls(
            log=log,
            id=event_id,
            type=event_type,
            category=category,
            stamp=to_stamp(processed_at) if processed_at else None,
            # A child's own events name no thread; only their copies on the primary do.
            thread_id=log or label(data.get("session_thread_id")),
            call_id=event_id if category is Category.CALL else answered_call,
            data=data,
        )

    def with_data(self, data: Json) -> "Event":
        return msgspec.structs.replace(self, data=data)

    @property
    def is_queued(self) -> bool:
        return self.stamp is None and self.type.startswith("user.")

    @property
    def is_error(self) -> bool:
        return self.category is Category.ERROR or self.data.get("is_error") is True

    @property
    def is_denied_by_policy(self) -> bool:
        """A call that the agent's own permission policy refused."""
        return self.data.get("evaluated_permission") == "deny"

    @property
    def peer_thread_id(self) -> str:
        """The thread at the other end of a message between agents."""
        is_between_agents = self.category is Category.DELEGATION
        return (dialect.recipient(self.data) or dialect.sender(self.data)) if is_between_agents else ""

    @property
    def is_fatal(self) -> bool:
        """An error after which the session or thread terminates."""
        if self.category is not Category.ERROR:
            return False
        return mapping(mapping(self.data.get("error")).get("retry_status")).get("type") == "terminal"

    @property
    def stop_reason(self) -> str:
        reason = self.data.get("stop_reason")
        return label(reason.get("type")) if isinstance(reason, dict) else ""

    @property
    def blocking_calls(self) -> list[str]:
        """The calls that an idle event lists as its reason to stop."""
        return [label(call_id) for call_id in sequence(mapping(self.data.get("stop_reason")).get("event_ids"))]

    def as_record(self) -> str:
        """The text to store. Past the size limit, large fields are replaced by a marker, and the rest is kept."""
        record = encode_quickly(self.data)
        if len(record) <= MAX_EVENT_BYTES or len(_utf8(self.data)) <= MAX_EVENT_BYTES:
            return record
        sizes = {name: len(_utf8(value)) for name, value in self.data.items()}
        omitted = {name: size for name, size in sizes.items() if size > _MAX_KEPT_FIELD_SIZE}
        return encode({name: value for name, value in self.data.items() if name not in omitted} | {OMITTED: omitted})


def _utf8(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _id_from_content(data: Json) -> str:
    """An interrupt may come without an id. Its content is the same each time that it is delivered."""
    return "noid_" + hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:24]
