from dashboard.store.models.audit import AuditEntry
from dashboard.store.models.people import ApiToken, Role, User
from dashboard.store.models.requests import Delivery, RequestState, ToolRequest
from dashboard.store.models.sessions import Backlog, Event, PrunedSession, Session, Thread
from dashboard.store.models.workspace import Follower, Workspace

__all__ = [
    "ApiToken",
    "AuditEntry",
    "Backlog",
    "Delivery",
    "Event",
    "Follower",
    "PrunedSession",
    "RequestState",
    "Role",
    "Session",
    "Thread",
    "ToolRequest",
    "User",
    "Workspace",
]
