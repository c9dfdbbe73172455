"""What every page shows around its content: how much waits, and whether that number can be trusted."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Case, Func, Value, When
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from dashboard.notify import destinations
from dashboard.notify.channels import Channel
from dashboard.runtime import bus
from dashboard.store.database.prepared import Prepared, slot
from dashboard.store.models import PendingReview, Policy, RequestState, ToolRequest
from dashboard.store.sessions.freezes import Freezes
from dashboard.store.sync.status import SyncStatus, sync_status
from dashboard.web.live import swaps
from dashboard.web.live.views import Update, View

_PARTS = "common/count.html", "common/spoken_count.html", "common/sync.html", "common/banner.html", "inbox/empty.html"
_OVERDUE_PK = Case(When(state=RequestState.PENDING, due_at__lte=slot("entered_by"), then="pk"))
_INBOX = Prepared(
    lambda: (
        ToolRequest.objects.inbox()
        .order_by()
        .values_list(Func(Value(1), function="COUNT"), Func(_OVERDUE_PK, function="SUM"))
    )
)
_REVIEWS = Prepared(lambda: PendingReview.objects.order_by("since"))


@dataclass(frozen=True)
class StatusBar:
    waiting: int
    sync: SyncStatus
    overdue_checksum: int
    """Of the requests past the alerts' grace period. When it changes, a browser looks for some to announce."""
    failing_channels: list[Channel]
    reviews: list[PendingReview]
    policy: Policy
    freezes: Freezes = field(default_factory=Freezes)

    @classmethod
    def now(cls) -> "StatusBar":
        # In this order, a request that the sync has just found is counted before the sync is trusted.
        sync = sync_status()
        entered_by = timezone.now() - timedelta(seconds=settings.THREADBOARD_NOTIFY_AFTER)
        [(waiting, overdue)] = _INBOX.rows(entered_by=entered_by)
        return cls(waiting, sync, int(overdue or 0), destinations.failing(), _REVIEWS.models(), Policy.get())

    @property
    def title_prefix(self) -> str:
        return f"({self.waiting}) " if self.waiting else ""

    @property
    def history_read(self) -> int:
        return self.sync.sessions - self.sync.history_left


def context(request: HttpRequest) -> dict[str, Any]:
    """Lazy, so that signed-out pages and error pages make no query."""
    return {"status_bar": SimpleLazyObject(StatusBar.now)}


@dataclass(frozen=True)
class StatusBarView(View[frozenset[str], frozenset[str]]):
    """Its cursor is the parts that were last sent. They are small, so each new socket gets them all."""

    name = input_name = "status_bar"
    pause = 0.4
    topics = (bus.INBOX, bus.SYNC)

    def read_cursor(self, value: Any) -> frozenset[str]:
        return frozenset()

    def write_cursor(self, cursor: frozenset[str]) -> None:
        return None

    def head(self) -> frozenset[str]:
        parts = {"status_bar": StatusBar.now()}
        return frozenset(swaps.morph(render_to_string(template, parts)) for template in _PARTS)

    def since(self, cursor: frozenset[str], head: frozenset[str]) -> Update[frozenset[str]]:
        return Update(list(head - cursor), head)
