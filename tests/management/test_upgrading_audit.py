import sqlite3
from contextlib import closing

from tests.support.server import Server

RECORD = """
from dashboard.store import audit
with audit.exclusively():
    audit.record(audit.SYSTEM, "request.decided", input={"result": "deny"}, result="allow")
    audit.record(audit.SYSTEM, "request.decided", result="error")
    audit.record(audit.SYSTEM, "request.closed", input={"result": "deny"})
"""


def test_an_older_audit_verifies_to_the_same_head_before_and_after_its_results_are_filled_in(tmp_path):
    server = Server(tmp_path)
    assert server.run("migrate").returncode == server.run("shell", "-c", RECORD).returncode == 0
    assert server.run("migrate", "store", "0006").returncode == 0
    before = server.run("verify_audit").stdout
    assert before.startswith("The audit is intact: 3 entries")
    assert server.run("migrate").returncode == 0
    assert server.run("verify_audit").stdout == before
    with closing(sqlite3.connect(next(tmp_path.rglob("*.sqlite3")))) as database:
        results = database.execute("SELECT result FROM store_auditentry ORDER BY number").fetchall()
    assert results == [("allow",), ("error",), ("",)]
