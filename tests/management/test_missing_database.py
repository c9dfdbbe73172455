"""A command that only reads never creates what it was meant to read."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from dashboard.simulator import Simulator, SimulatorServer
from tests.support.server import Server
from tests.support.services import Postgres

READING = ["verify_audit", "export_session sesn_1", "check_follower", "prune", "export_rules", "add_token anyone"]


def assert_refused(server, command, setting, status=1):
    done = server.run(*command.split())
    [line] = [line for line in (done.stdout + done.stderr).splitlines() if "no Threadboard database" in line]
    assert done.returncode == status
    assert setting in line


@pytest.mark.parametrize("command", [*READING, "backup"])
def test_a_mistyped_data_folder_is_refused_and_not_created(tmp_path, command):
    assert_refused(Server(tmp_path), command, "THREADBOARD_DATA_DIR")
    assert list(tmp_path.iterdir()) == []


def test_a_folder_without_a_database_stays_empty(tmp_path):
    with SimulatorServer(Simulator()) as api:
        server = Server(
            tmp_path, THREADBOARD_DATA_DIR=tmp_path, ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="sim-key"
        )
        assert_refused(server, "verify_audit", "THREADBOARD_DATA_DIR")
        assert_refused(server, "doctor", "THREADBOARD_DATA_DIR", status=0)  # It only warns before the first start.
    assert list(tmp_path.iterdir()) == []


def test_an_empty_postgres_database_is_refused_and_stays_empty(tmp_path):
    with Postgres() as postgres:
        for command in ("verify_audit", "check_follower", "doctor"):
            assert_refused(Server(tmp_path, DATABASE_URL=postgres.url), command, "DATABASE_URL")
        with psycopg.connect(postgres.url) as database:
            assert database.execute("SELECT * FROM pg_tables WHERE schemaname = 'public'").fetchall() == []
    assert list(tmp_path.iterdir()) == []


def test_verifying_an_older_versions_backup_leaves_it_as_it_was(tmp_path):
    server = Server(tmp_path)
    assert server.run("migrate", "store", "0006").returncode == 0
    file = server.data_dir / "threadboard.sqlite3"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode=DELETE")
    before = file.read_bytes()
    assert server.run("verify_audit").stdout == "The audit is empty.\n"
    assert file.read_bytes() == before
