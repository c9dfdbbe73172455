import pytest
from django.db import connection

from dashboard.store.database.statistics import analyze_growing_tables
from dashboard.store.search.index import run
from tests.support.waiting import until


def rows_known_to_the_planner():
    analyze_growing_tables()
    return run("SELECT reltuples FROM pg_class WHERE relname = 'New table'")[0][0]


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite prefers an index without statistics")
def test_a_small_table_gets_new_statistics_as_it_grows(transactional_db):
    run('CREATE TABLE "New table" (number integer) WITH (autovacuum_enabled = off)')
    try:
        for added, total in [(500, 500), (1500, 2000)]:
            run('INSERT INTO "New table" SELECT generate_series(1, %s)', added)
            connection.close()  # Which reports the rows to the server's counters.
            until(lambda total=total: rows_known_to_the_planner() == total)
    finally:
        run('DROP TABLE "New table"')
