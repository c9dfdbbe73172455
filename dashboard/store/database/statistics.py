"""Statistics for Postgres's query planner."""

from django.db import connection

_OUTGROWN = """
    SELECT relid::regclass::text FROM pg_stat_user_tables JOIN pg_class ON pg_class.oid = relid
    WHERE schemaname = current_schema() AND reltuples < 10000 AND n_live_tup > 2 * greatest(reltuples, 100)
"""


def analyze_growing_tables() -> None:
    """Autovacuum can take a minute to see that a table is no longer small. Until then, each lookup reads all of it."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(_OUTGROWN)
            for (table,) in cursor.fetchall():
                cursor.execute(f"ANALYZE (SKIP_LOCKED) {table}")
