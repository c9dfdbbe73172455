"""Whether an API key belongs to the workspace that the database mirrors."""

from dataclasses import dataclass
from enum import StrEnum


class KeyCheck(StrEnum):
    PENDING = "pending"
    """The API has not answered yet."""
    PASSED = "passed"
    OTHER_WORKSPACE = "other_workspace"
    SESSIONS_MISSING = "sessions_missing"
    """There are no workspace ids to compare, and the API lists none of the stored sessions."""


MISMATCHES = (KeyCheck.OTHER_WORKSPACE, KeyCheck.SESSIONS_MISSING)


@dataclass(frozen=True)
class StoredWorkspace:
    id: str = ""
    """Empty until the API has named it."""
    has_sessions: bool = False
    """Some stored sessions should still exist at the API."""


@dataclass(frozen=True)
class KeyWorkspace:
    """What the API shows with a key."""

    id: str = ""
    """Empty if the server sends no workspace header."""
    lacks_stored_sessions: bool = False


def check_key(stored: StoredWorkspace, seen: KeyWorkspace) -> KeyCheck:
    if stored.id and seen.id:
        return KeyCheck.PASSED if stored.id == seen.id else KeyCheck.OTHER_WORKSPACE
    return KeyCheck.SESSIONS_MISSING if stored.has_sessions and seen.lacks_stored_sessions else KeyCheck.PASSED


@dataclass(frozen=True)
class Mismatch:
    check: KeyCheck
    stored_id: str
    key_id: str

    @property
    def may_be_deletion(self) -> bool:
        return self.check is KeyCheck.SESSIONS_MISSING

    @property
    def cause(self) -> str:
        if self.may_be_deletion:
            return "The API lists none of the stored sessions: the key is for another workspace, or all were deleted."
        return f"The API key is for workspace {self.key_id}, but this database belongs to {self.stored_id}."

    @property
    def problem(self) -> str:
        remedy = "confirm the deletion or adopt" if self.may_be_deletion else "adopt"
        return f"{self.cause} Restart with the previous key to resume, or have an admin {remedy} the new workspace."
