"""A backup brings back rules, tokens, logins and decisions that were removed since. None may act unreviewed."""

import logging
from collections.abc import Iterable
from typing import Any

from django.contrib.sessions.models import Session as Login

from dashboard.actions import rules
from dashboard.actions.access import people
from dashboard.actions.errors import Conflict
from dashboard.actions.permissions import Permission, require
from dashboard.runtime import bus
from dashboard.store import audit
from dashboard.store.approvals import deliveries
from dashboard.store.audit import Actor
from dashboard.store.database import backups
from dashboard.store.database.transactions import announce
from dashboard.store.models import ApiToken, PendingReview, ReviewCause, Rule, SignInLink, User
from dashboard.trace.fields import to_stamp

logger = logging.getLogger(__name__)


def notice_restore() -> None:
    """Records a restore if this database is a backup. Call it at start-up, before anything is served or decided."""
    with audit.exclusively():
        if (backup := backups.claim_copy()) is not None:
            record_restore(audit.SYSTEM, **backup)
            logger.warning("This database is a restored backup. Allow rules and API tokens are suspended: see /review/")


def record_restore(actor: Actor, **details: Any) -> None:
    require(actor, Permission.MARK_RESTORED)
    with audit.exclusively():
        deliveries.mark_restored()
        Login.objects.all().delete()
        SignInLink.objects.all().delete()
        ApiToken.objects.update(is_suspended=True)
        PendingReview(ReviewCause.RESTORE).save()
        audit.record(
            actor,
            "backup.restored",
            **details,
            suspended_rules=rules.suspend_allow_rules(ReviewCause.RESTORE),
            suspended_tokens=list(ApiToken.objects.order_by("pk").values_list("prefix", flat=True)),
        )
        announce(bus.ACCESS)


def review_version() -> int:
    """Changes with each new suspension. 0 when there is nothing to review."""
    return max(map(to_stamp, PendingReview.objects.values_list("since", flat=True)), default=0)


def finish_review(
    actor: Actor, version: int, *, turn_off: Iterable[Rule], revoke: Iterable[ApiToken], disable: Iterable[User]
) -> None:
    """Removes what the admin rejected and resumes the rest, all or nothing. `version` is the one that they saw."""
    require(actor, Permission.REVIEW)
    with rules.changing_rules(), audit.exclusively():
        if not version or version != review_version():
            raise Conflict("The list has changed since you opened it, so nothing was resumed. Review it again.")
        for rule in turn_off:
            rules.switch(actor, rule.pk, rule.version, is_on=False)
        for token in revoke:
            people.revoke_token(actor, token.owner.username, token.prefix)
        for person in disable:
            people.disable(actor, person.username)
        kept_rules = Rule.objects.filter(is_suspended=True).order_by("pk")
        kept_tokens = ApiToken.objects.filter(is_suspended=True).order_by("pk")
        audit.record(
            actor,
            "review.finished",
            resumed_rules=[rule.name for rule in kept_rules if rule.is_on],
            resumed_tokens=[token.prefix for token in kept_tokens],
        )
        kept_rules.update(is_suspended=False)
        kept_tokens.update(is_suspended=False)
        PendingReview.objects.all().delete()
        announce(bus.INBOX)
