"""What a backup brings back does nothing until an admin has reviewed it."""

import re
import shutil
import subprocess

from dashboard.actions import restores, rules
from dashboard.actions.access import people
from dashboard.simulator import Simulator, SimulatorServer
from dashboard.store.models import ApiToken, AuditEntry, ReviewCause, Rule, User
from tests.rules.test_enforcing import S, decided, enforce, rule
from tests.support.clients import Api, signed_in
from tests.support.events import ask, store
from tests.support.following import KEY
from tests.support.server import Server
from tests.support.services import Postgres, program
from tests.support.waiting import until
from tests.web.reading import words

__all__ = ["enforce"]

BANNER = "restored from a backup"


def finish(admin, **ticked):
    return admin.post("/review/", {"version": restores.review_version(), **ticked})


def test_a_restored_backup_approves_nothing_and_admits_no_old_login_or_token(tmp_path):
    sim = Simulator(api_key=KEY, pace=0)
    with SimulatorServer(sim, port=0) as upstream:
        server = Server(tmp_path, ANTHROPIC_BASE_URL=upstream.url, ANTHROPIC_API_KEY=KEY)
        server.add_user("root", "admin")
        with server, server.api("root") as old_token, server.signed_in("root") as old_login:
            old_token.post("/rules", json={"name": "Anything", "action": "allow", "tool": "*"})
            old_token.post("/rules", json={"name": "No edits", "action": "deny", "tool": "edit"})
            server.run("backup", "copy.sqlite3")
            assert BANNER not in old_login.get("/").text
            server.stop()

            for stale in server.data_dir.glob("threadboard.sqlite3*"):
                stale.unlink()
            database = server.data_dir / "threadboard.sqlite3"
            shutil.copy(tmp_path / "copy.sqlite3", database)
            assert "intact" in server.run("verify_audit").stdout
            assert database.read_bytes() == (tmp_path / "copy.sqlite3").read_bytes()

            session_id = sim.create_session()
            push = sim.ask(session_id, input={"command": "git push --force"})
            edit = sim.ask(session_id, sim.spawn_thread(session_id, "editor"), name="edit")
            server.start()
            assert until(lambda: sim.replies(session_id, edit), 60)[0]["result"] == "deny"
            assert old_login.get("/").url.path == "/login/"
            for refused in (old_token.get("/rules"), old_token.get(f"{server.url}/metrics")):
                assert (refused.status_code, BANNER in refused.text) == (401, True)

            with server.signed_in("root") as new_login, server.api("root") as new_token:
                server.restart()
                assert BANNER in new_login.get("/sessions/").text
                assert new_token.get("/audit").text.count("backup.restored") == 1
            assert sim.replies(session_id, push) == []


def test_a_review_removes_what_is_ticked_and_resumes_the_rest(db, enforce):
    kept, deleted = rule("allow", "read"), rule("allow")
    bot, leaked, former = Api("bot", "viewer"), Api("leaked", "admin"), Api("former", "approver")
    restores.record_restore(people.COMMAND_LINE)
    store(S, read := ask("read"), push := ask())
    enforce()
    assert [decided(read), decided(push)] == ["asks", "asks"]

    admin, token = signed_in("admin"), ApiToken.objects.get(owner__username="leaked")
    page = words(admin.get("/review/").text)
    assert all(text in page for text in (BANNER, kept.name, token.prefix, "former approver"))
    finish(admin, turn_off=deleted.pk, revoke=token.pk, disable=User.objects.get(username="former").pk)
    enforce()
    assert [decided(read), decided(push)] == ["allow", "asks"]
    assert [api.client.get("/api/v1/rules").status_code for api in (bot, leaked, former)] == [200, 401, 401]
    assert BANNER not in admin.get("/").text
    entry = AuditEntry.objects.get(action="review.finished")
    assert (entry.actor_name, entry.details["resumed_rules"]) == ("admin", [kept.name])


def test_a_refused_review_changes_nothing(db):
    allowing = rule("allow")
    restores.record_restore(people.COMMAND_LINE)
    admin, seen = signed_in("admin"), restores.review_version()
    assert finish(signed_in("approver")).status_code == 403
    assert finish(admin, revoke=404).status_code == 422
    refused = finish(admin, turn_off=allowing.pk, disable=User.objects.get(username="admin").pk)
    assert ("last active admin" in refused.text, len(re.findall("<input[^>]* checked", refused.text))) == (True, 2)
    rules.suspend_allow_rules(ReviewCause.WORKSPACE)
    assert "has changed since you opened it" in finish(admin, version=seen).text
    assert Rule.objects.filter(is_on=True, is_suspended=True).exists()
    assert [entry.action for entry in AuditEntry.objects.all()] == ["backup.restored"]


def test_mark_restored_suspends_tokens_in_an_unmarked_database(tmp_path):
    server = Server(tmp_path)
    server.add_user("root", "admin")
    with server, server.api("root") as token:
        assert token.get("/rules").status_code == 200
        assert "suspended" in server.run("mark_restored").stdout
        assert BANNER in token.get("/rules").text


def test_a_restored_postgres_dump_is_noticed_and_a_restart_is_not(tmp_path):
    with Postgres() as postgres:
        server = Server(tmp_path, DATABASE_URL=postgres.url)
        server.add_user("root", "admin")
        with server, server.api("root") as token:
            dump = subprocess.check_output([program("pg_dump"), "--format=custom", postgres.url])
            server.stop()
            postgres.restart()
            server.start()
            assert token.get("/rules").status_code == 200
            server.stop()
            subprocess.run([program("pg_restore"), "--clean", "--dbname", postgres.url], input=dump, check=True)
            server.start()
            assert BANNER in token.get("/rules").text
