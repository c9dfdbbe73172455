"""The base classes of live views, and readers for the cursors that browsers send."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

from dashboard.runtime import bus
from dashboard.store.models import Session
from dashboard.store.sessions.heads import read_head
from dashboard.trace.fields import encode, storable

Cursor = TypeVar("Cursor", bound=Hashable)
Head = TypeVar("Head")
Key = TypeVar("Key", int, str)

MAX_CURSOR_ROWS = 2_000


class Outdated(Exception):
    """No swap can update the page: its session is gone, or the database is older than the page."""


@dataclass(frozen=True)
class Update(Generic[Cursor]):
    swaps: Sequence[str]
    cursor: Cursor
    is_partial: bool = False
    """More has changed than one update should carry."""


@dataclass(frozen=True)
class View(ABC, Generic[Cursor, Head]):
    """A live part of a page. Equal views share one feed, so its fields must hold all that affects its HTML.

    A cursor says what one page holds. The head is the newest state, read once for all of the cursors.
    """

    name: ClassVar[str]
    input_name: ClassVar[str] = "page"
    """The input in common/socket.html that holds its subscription."""
    pause: ClassVar[float] = 0
    """The least time between two rounds of its feed, in seconds."""

    @property
    @abstractmethod
    def topics(self) -> tuple[str, ...]:
        """The bus topics that hint at a change."""

    @abstractmethod
    def read_cursor(self, value: Any) -> Cursor:
        """Raises `ValueError` unless `write_cursor` could have made the value, which comes from a browser."""

    def write_cursor(self, cursor: Cursor) -> Any:
        return cursor

    @abstractmethod
    def head(self) -> Head: ...

    @abstractmethod
    def since(self, cursor: Cursor, head: Head) -> Update[Cursor]: ...

    def subscription(self, cursor: Cursor) -> str:
        """What a page that is current up to `cursor` sends when its socket opens."""
        return encode({"view": self.name, "of": self._arguments, "cursor": self.write_cursor(cursor)})

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class SessionView(View[int, Session | None]):
    """A view of one session. Its cursor is the session's change number."""

    session_id: str

    @property
    def topics(self) -> tuple[str, ...]:
        return (bus.session_topic(self.session_id),)

    def read_cursor(self, value: Any) -> int:
        return read_number(value)

    def head(self) -> Session | None:
        return read_head(self.session_id)

    def since(self, cursor: int, head: Session | None) -> Update[int]:
        if head is None or head.change < cursor:
            raise Outdated
        return self.changes(head, cursor) if cursor < head.change else Update([], cursor)

    @abstractmethod
    def changes(self, session: Session, after: int) -> Update[int]: ...


def read_number(value: Any) -> int:
    if type(value) is not int or not 0 <= value < 2**63:
        raise ValueError("Not a change number or a row number.")
    return value


def read_text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("Not text.")
    return storable(value)


def read_held(value: Any, key: type[Key]) -> tuple[tuple[Key, int], ...]:
    """The rows of a list that a page holds, each with the change number at which it was drawn."""
    if not isinstance(value, list) or len(value) > MAX_CURSOR_ROWS:
        raise ValueError("Not a list of rows.")
    read_key = read_number if key is int else read_text
    return tuple(sorted((key(read_key(row)), read_number(change)) for row, change in value))
