"""The sessions that were open in a period, chosen as the list of sessions chooses them."""

from datetime import UTC, date, datetime
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet, Value
from django.db.models.functions import Greatest, TruncDate

from dashboard.store.days import Days
from dashboard.store.models import Session
from dashboard.store.sessions import listing
from dashboard.store.sessions.scope import Scope
from dashboard.store.statistics.period import Period
from dashboard.trace.status import STATE_GROUPS

FAILED_STATES = STATE_GROUPS["Failed"]

_COUNTS = {"total": Count("*"), "failed": Count("state", filter=Q(state__in=FAILED_STATES))}


class SessionCount(NamedTuple):
    total: int = 0
    failed: int = 0


def sessions_by_agent(period: Period, scope: Scope) -> dict[str, SessionCount]:
    rows = _open_in(period, scope).values_list("agent_name").annotate(**_COUNTS)
    return {name: SessionCount(total, failed) for name, total, failed in rows}


def sessions_by_day(period: Period, scope: Scope) -> dict[tuple[date, str], SessionCount]:
    """By day and agent. Each counts once, on the first of the period's days on which it was open."""
    day = TruncDate(Greatest("created_at", Value(period.start)), tzinfo=period.zone)
    rows = _open_in(period, scope).annotate(day=day).values_list("day", "agent_name").annotate(**_COUNTS)
    return {(day, name): SessionCount(total, failed) for day, name, total, failed in rows}


def count_sessions(period: Period, scope: Scope) -> SessionCount:
    return SessionCount(**_open_in(period, scope).aggregate(**_COUNTS))


def costliest_sessions(period: Period, scope: Scope, limit: int) -> list[Session]:
    """The top of the list sorted by cost, which is each session's whole cost."""
    selection = listing.Selection(Days(period.first, period.last, period.zone), scope, sort=listing.Sort.COST)
    return [session for session in listing.page(selection, limit)[0] if session.cost_cents]


def _open_in(period: Period, scope: Scope) -> QuerySet[Session]:
    """With an upper bound, SQLite takes the index of `active_at` and skips all earlier history."""
    since = period.start, datetime.max.replace(tzinfo=UTC)
    return Session.objects.filter(scope.condition(), active_at__range=since, created_at__lte=period.end)
