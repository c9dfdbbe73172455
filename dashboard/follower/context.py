from dataclasses import dataclass

from dashboard.store.database.transactions import DatabaseThread
from dashboard.store.ingest.writer import Writer
from dashboard.upstream.budget import ReadBudget
from dashboard.upstream.routes.sessions import SessionsApi


@dataclass
class Lease:
    """This follower's lease, as last renewed. Past `ends`, on the monotonic clock, it must not send."""

    ends: float = 0
    followers: int = 1
    """How many followers share the sessions and the read budget."""


@dataclass(frozen=True)
class Context:
    """What the parts of one follower share."""

    id: str
    api: SessionsApi
    writer: Writer
    database: DatabaseThread
    lease: Lease

    @property
    def budget(self) -> ReadBudget:
        return self.api.client.budget
