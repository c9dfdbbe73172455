from dashboard.store.models.alerts import Alert, Destination
from dashboard.store.models.attention import AttentionItem, AttentionKind, AttentionProgress, AttentionSettings
from dashboard.store.models.audit import AuditEntry, AuditHead
from dashboard.store.models.context import Environment, MetadataPair, ResourceName
from dashboard.store.models.derived import CallCount, CallOutcome, Credit, MergedTimeline, Spending, ToolCall
from dashboard.store.models.handover import Freeze, FreezeInterrupt, SessionNote
from dashboard.store.models.people import ApiToken, Group, Role, SignInLink, User
from dashboard.store.models.purges import Purge
from dashboard.store.models.requests import Delivery, RequestState, ToolRequest
from dashboard.store.models.restores import DatabaseIdentity, PendingReview, ReviewCause
from dashboard.store.models.rules import DeadlinePause, Policy, Rule, RuleAction
from dashboard.store.models.sessions import Backlog, Event, PrunedSession, Session, Thread
from dashboard.store.models.submissions import Submission
from dashboard.store.models.workspace import Follower, ReadHint, ReadTokens, Workspace
