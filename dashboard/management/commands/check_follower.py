from contextlib import closing
from datetime import timedelta
from typing import Any

from django.db import DatabaseError, connection
from django.utils import timezone

from dashboard.management.base import Refusal, ThreadboardCommand, missing_database, own_postgres_connection
from dashboard.store.models import Follower
from dashboard.store.sync.leases import LEASE_SECONDS


class Command(ThreadboardCommand):
    needs_database = False  # A probe must not migrate, nor wait for a migration.

    def handle(self, **_options: Any) -> None:
        try:
            # Before any other query, or this command's own would count as the follower's.
            is_active = connection.vendor == "sqlite" or _has_recent_query_from_this_address()
            if missing := missing_database():
                raise Refusal(missing)
            if not is_active:
                raise Refusal(f"Nothing at this address has used the database for {LEASE_SECONDS} seconds.")
            if not Follower.objects.filter(alive_until__gt=timezone.now()).exists():
                raise Refusal("No follower holds a lease.")
        except DatabaseError:
            raise Refusal("The database cannot be used. `threadboard doctor` says why.") from None
        self.say("A follower is at work.")


def _has_recent_query_from_this_address() -> bool:
    """Each container has its own address, so a healthy follower elsewhere cannot hide one that hangs here."""
    with closing(own_postgres_connection()) as own:
        found = own.execute(
            "SELECT 1 FROM pg_stat_activity WHERE client_addr IS NOT DISTINCT FROM inet_client_addr() "
            "AND datname = current_database() AND pid <> pg_backend_pid() AND query_start > now() - %s",
            [timedelta(seconds=LEASE_SECONDS)],
        )
        return found.fetchone() is not None
