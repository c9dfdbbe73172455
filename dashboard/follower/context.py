import time
from dataclasses import dataclass

from dashboard.store.transactions import DatabaseThread
from dashboard.store.writer import Writer
from dashboard.upstream.budget import ReadBudget
from dashboard.upstream.sessions import SessionsApi


@dataclass
class Context:
    """What the parts of one follower share."""

    id: str
    api: SessionsApi
    writer: Writer
    database: DatabaseThread
    lease_ends: float = 0

    @property
    def budget(self) -> ReadBudget:
        return self.api.client.budget

    @property
    def holds_lease(self) -> bool:
        return time.monotonic() < self.lease_ends
