from dataclasses import dataclass

from dashboard.store.database.transactions import DatabaseThread
from dashboard.store.ingest.writer import Writer
from dashboard.upstream.budget import ReadBudget
from dashboard.upstream.sessions import SessionsApi


@dataclass
class Lease:
    """How long this follower may act without hearing from the database again."""

    ends: float = 0
    followers: int = 1
    """How many share the sessions and the read budget."""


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
