"""The database can be read, but not written."""

import resource
import sqlite3
import sys
from contextlib import ExitStack, closing, contextmanager

import psycopg
import pytest

from tests.notify.receiver import Receiver
from tests.support.server import Server
from tests.support.services import Postgres
from tests.support.waiting import until
from tests.web.live.test_socket import listening, read_until, subscription_of


@contextmanager
def locked(server):
    with closing(sqlite3.connect(server.data_dir / "threadboard.sqlite3", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def full(server):
    if sys.platform != "linux":
        pytest.skip("Only Linux can limit the file size of a running process.")
    before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    yield
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)


@contextmanager
def read_only(server):
    with psycopg.connect(server.env["DATABASE_URL"], autocommit=True) as database:
        database.execute("ALTER SYSTEM SET default_transaction_read_only = on")
        database.execute("SELECT pg_reload_conf()")
        yield
        database.execute("ALTER SYSTEM RESET default_transaction_read_only")
        database.execute("SELECT pg_reload_conf()")


@pytest.mark.parametrize(("fault", "cause"), [(locked, "locked it"), (full, "disk is full"), (read_only, "read-only")])
def test_the_probe_the_banner_and_an_alert_name_the_database_until_it_works(tmp_path, sim, upstream, fault, cause):
    session_id = sim.create_session()
    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver())
        settings = {"THREADBOARD_NOTIFY_URLS": receiver.url, "THREADBOARD_NOTIFY_BLIND_AFTER": 1, **upstream}
        if fault is read_only:
            settings["DATABASE_URL"] = stack.enter_context(Postgres()).url
        server = stack.enter_context(Server(tmp_path, **settings))
        server.add_user("viewer", "viewer")
        browser = stack.enter_context(server.signed_in("viewer"))
        until(lambda: "Nothing waits for you" in browser.get("/").text, 60)
        wanted = subscription_of(browser, f"/sessions/{session_id}/")

        with fault(server):
            call_id = sim.ask(session_id)
            until(lambda: browser.get("/readyz").status_code == 503, 60)
            until(lambda: receiver.naming(cause), 60)
            page = browser.get("/").text
            assert all(words in page for words in ("Calls may be missing", "The database cannot be written", cause))
            assert not any(words in page for words in ("No follower", "Nothing waits for you"))
            with listening(server, browser, wanted) as live:
                read_until(live, cause)

        until(lambda: receiver.naming("the database works again"), 60)
        assert browser.get("/readyz").status_code == 200
        until(lambda: call_id in browser.get("/").text, 90)
        assert len(receiver.naming("the database fails")) == 1
