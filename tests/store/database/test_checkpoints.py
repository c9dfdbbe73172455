import os
import sqlite3
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from django.db import OperationalError, connection

from dashboard.runtime.environment import MAX_IDLE_LOG_BYTES
from dashboard.store.database import checkpoints
from dashboard.store.database.checkpoints import checkpoint_log
from dashboard.store.models import Workspace

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="Postgres makes its own checkpoints."),
]


def problems_in_the_file_itself():
    with closing(sqlite3.connect(f"file:{connection.settings_dict['NAME']}?immutable=1", uri=True)) as without_log:
        return [problem for (problem,) in without_log.execute("SELECT problem FROM store_workspace")]


def test_a_checkpoint_copies_the_log_beside_a_write_and_needs_the_lock_only_to_finish():
    Workspace.objects.create(problem="not copied yet")
    connection.cursor().execute("PRAGMA busy_timeout=0")
    try:
        with closing(sqlite3.connect(connection.settings_dict["NAME"])) as other:
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(OperationalError, match="locked"):
                checkpoint_log()
        assert problems_in_the_file_itself() == ["not copied yet"]
    finally:
        connection.close()


def test_a_log_that_starts_anew_as_a_checkpoint_begins_is_copied_only_under_the_lock(monkeypatch):
    """That is the race which corrupts a file before SQLite 3.51.3."""
    Workspace.objects.create(problem="copied")
    checkpoint_log()
    connect, seen = sqlite3.connect, []

    class WritingFirst(sqlite3.Connection):
        def execute(self, sql):
            if "wal_checkpoint" in sql and not connection.in_atomic_block:
                Workspace.objects.update(problem="raced")
            cursor = super().execute(sql)
            if "wal_checkpoint" in sql:
                seen.append(problems_in_the_file_itself())
            return cursor

    monkeypatch.setattr(sqlite3, "connect", partial(connect, factory=WritingFirst))
    monkeypatch.setattr(checkpoints, "_MAX_PASSES", 1)
    checkpoint_log()
    assert seen == [["copied"], ["raced"]]


@pytest.mark.parametrize(("pass_seconds", "copied_before_the_lock"), [(0, "0"), (1, "2")])
def test_what_is_written_during_a_long_pass_is_copied_by_a_few_more(monkeypatch, pass_seconds, copied_before_the_lock):
    Workspace.objects.create(problem="0")
    fsync, writing, writes, seen = os.fsync, checkpoints.writing, count(1), []

    def write_meanwhile(descriptor):
        fsync(descriptor)
        Workspace.objects.update(problem=str(next(writes)))

    monkeypatch.setattr(os, "fsync", write_meanwhile)
    monkeypatch.setattr(checkpoints, "monotonic", count(0, pass_seconds).__next__)
    monkeypatch.setattr(checkpoints, "writing", lambda: seen.extend(problems_in_the_file_itself()) or writing())
    checkpoint_log()
    assert seen == [copied_before_the_lock]
    assert problems_in_the_file_itself() == [Workspace.objects.get().problem]


def test_a_commit_makes_no_checkpoint_of_its_own():
    assert connection.cursor().execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)


def test_the_log_shrinks_again_after_a_burst_of_writes():
    log = Path(f"{connection.settings_dict['NAME']}-wal")
    Workspace.objects.create(problem="x" * MAX_IDLE_LOG_BYTES)
    assert log.stat().st_size > MAX_IDLE_LOG_BYTES
    checkpoint_log()
    Workspace.objects.create()
    assert log.stat().st_size <= MAX_IDLE_LOG_BYTES
