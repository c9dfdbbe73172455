"""What every part of the wire format shares: ids, stamps, JSON and refusals."""

import json
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]
Shape = Mapping[str, type | tuple[type, ...]]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = 1_000_000
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    405: "invalid_request_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_encode_raw = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode
_encode_escaped = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class ApiError(Exception):
    """A refusal, sent to HTTP clients in the API's error envelope."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.headers: dict[str, str] = {}
        self.code = code

    def envelope(self, request_id: str) -> Json:
        error: Json = {"type": ERROR_TYPES.get(self.status, "api_error"), "message": self.message}
        if self.code:
            error["details"] = {"error_code": self.code}
        return {"type": "error", "error": error, "request_id": request_id}


def new_id(prefix: str) -> str:
    # Random, so that ids neither sort by time nor repeat after a restart.
    return f"{prefix}_01{secrets.token_hex(11)}"


def to_micros(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def format_stamp(micros: int) -> str:
    return (EPOCH + timedelta(microseconds=micros)).isoformat(timespec="microseconds").replace("+00:00", "Z")


def parse_stamp(stamp: object) -> int | None:
    try:
        return to_micros(datetime.fromisoformat(str(stamp)))
    except (TypeError, ValueError):
        return None


def encode(value: object) -> bytes:
    try:
        return _encode_raw(value).encode()
    except UnicodeEncodeError:  # A lone surrogate can only travel as an escape.
        return _encode_escaped(value).encode()


def text_blocks(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]


def text_of(content: list[Json] | None) -> str:
    return "\n".join(block["text"] for block in content or [] if block.get("type") == "text")


def checked(value: object, where: str, required: Shape, optional: Shape | None = None) -> Json:
    """Return `value` if it is an object with these keys and no others. Optional keys may be null."""
    if not isinstance(value, dict):
        raise ApiError(400, f"{where}: must be an object")
    shape = {**required, **(optional or {})}
    for key in required:
        if value.get(key) is None:
            raise ApiError(400, f"{where}.{key}: field required")
    for key, item in value.items():
        if key not in shape:
            raise ApiError(400, f"{where}.{key}: extra inputs are not permitted")
        if item is not None and not isinstance(item, shape[key]):
            raise ApiError(400, f"{where}.{key}: wrong type")
    return value


def one_of(value: object, where: str, *choices: str) -> str:
    if value not in choices:
        raise ApiError(400, f"{where}: must be one of {', '.join(choices)}")
    return str(value)


def type_of(value: object, where: str, *choices: str) -> str:
    return one_of(value.get("type") if isinstance(value, dict) else None, f"{where}.type", *choices)


def checked_metadata(metadata: Json | None) -> Json:
    metadata = metadata or {}
    if len(metadata) > 16 or any(len(k) > 64 or not isinstance(v, str) or len(v) > 512 for k, v in metadata.items()):
        raise ApiError(400, "metadata: at most 16 pairs of strings, with keys up to 64 and values up to 512 characters")
    return metadata
