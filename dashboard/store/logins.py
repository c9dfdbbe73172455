"""Removes expired logins and sign-on attempts, which Django leaves in its table of sessions."""

from django.contrib.sessions.models import Session as Login
from django.utils import timezone

from dashboard.store.database.transactions import writing

_BATCH_SIZE = 500


def remove_expired() -> bool:
    """Returns whether more may be left."""
    expired = Login.objects.filter(expire_date__lt=timezone.now())
    if keys := list(expired.values_list("pk", flat=True)[:_BATCH_SIZE]):
        with writing():
            expired.filter(pk__in=keys).delete()
    return len(keys) == _BATCH_SIZE
