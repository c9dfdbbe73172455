import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.db import OperationalError, connection

from dashboard.runtime.environment import MAX_IDLE_LOG_BYTES
from dashboard.store.database.transactions import checkpoint_log
from dashboard.store.models import Workspace

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="Postgres makes its own checkpoints."),
]


def test_no_checkpoint_is_made_while_another_connection_writes():
    file = Path(connection.settings_dict["NAME"])
    Workspace.objects.create(problem="not copied yet")
    connection.cursor().execute("PRAGMA busy_timeout=0")
    try:
        with closing(sqlite3.connect(file)) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(OperationalError, match="locked"):
                checkpoint_log()
        checkpoint_log()
        with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as without_log:
            assert without_log.execute("SELECT problem FROM store_workspace").fetchall() == [("not copied yet",)]
    finally:
        connection.close()


def test_a_commit_makes_no_checkpoint_of_its_own():
    assert connection.cursor().execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)


def test_the_log_shrinks_again_after_a_burst_of_writes():
    log = Path(f"{connection.settings_dict['NAME']}-wal")
    Workspace.objects.create(problem="x" * MAX_IDLE_LOG_BYTES)
    assert log.stat().st_size > MAX_IDLE_LOG_BYTES
    checkpoint_log()
    Workspace.objects.create()
    assert log.stat().st_size <= MAX_IDLE_LOG_BYTES
