import io
import json
import sqlite3
from contextlib import closing
from unittest.mock import Mock

import pytest
from django.db import connection

from dashboard.actions import attention, decisions, imports, notes, rules
from dashboard.actions.access import people
from dashboard.actions.errors import Invalid
from dashboard.attention import failed_runs
from dashboard.rules.ruleset import RuleSet
from dashboard.store.archive import duplicates, export
from dashboard.store.attention.items import raise_item
from dashboard.store.audit import Actor
from dashboard.store.audit.verification import verify
from dashboard.store.ingest import catalog, rebuilding, snapshots
from dashboard.store.models import AuditEntry, Event, Purge, Session, Submission, ToolRequest
from dashboard.store.purging import files, rows, steps
from dashboard.trace.fields import headline
from dashboard.trace.secrets.erasing import Eraser
from tests.store.archive.files import load
from tests.store.purging.purging import S, address, catch_up, files_with, purge, start, tables_with
from tests.support import credentials, events
from tests.support.events import ask, call, confirm, discover, message, result, store

pytestmark = pytest.mark.django_db(transaction=True)
only_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="It is about SQLite's files.")

DEV1 = Actor("user", "dev1", role="admin")
TOKEN, PASSWORD = credentials.github_token(), credentials.password()
PART = TOKEN[5:13]


def spread():
    """Puts the token wherever text is kept. Returns the event that printed it, and the whole log."""
    cut = f"{'word ' * 11}{TOKEN} please"
    session = discover(title=f"Use {TOKEN}", metadata={"token": TOKEN})
    snapshots.record_threads(S, [{"id": "sthr_1", "agent": {"name": "a", "system": TOKEN}}], session.created_at)
    log = [
        message(cut, type="user.message"),
        called := call(input={"command": "cat .env"}),
        printed := result(called, f"GITHUB_TOKEN={TOKEN}\n" + "filler line\n" * 2000),
        message(f"\x1b[31m{TOKEN[:20]}\x1b[0m{TOKEN[20:]}"),
        message(json.dumps({"token": TOKEN}).replace("_", "\\u005f")),
        events.event("agent.message", content=[*events.blocks(TOKEN[:15]), *events.blocks(TOKEN[15:])]),
        asked := ask(input={"command": f"git push https://{TOKEN}@github.com/a/b", TOKEN: 1}),
    ]
    store(S, *log)
    decisions.decide(DEV1, S, asked["id"], "deny", f"Not with {TOKEN}")
    ToolRequest.objects.update(first_sent_at=session.created_at)
    store(S, answer := confirm(asked, "deny", deny_message=f"Not with {TOKEN}"))
    store("sesn_2", message(f"Also {TOKEN}"))
    notes.add(DEV1, S, f"It printed {TOKEN}")
    rules.create(DEV1, rules.Draft(name=f"No {TOKEN}", action="deny", tool="bash", input={"command": f"echo {TOKEN}"}))
    item = raise_item("loop", kind="repeating", summary=f"“{headline(cut)}”", since=session.created_at, session_id=S)
    attention.acknowledge(DEV1, [item.pk], TOKEN)
    Submission.objects.create(key="k", raw_reply=json.dumps({"title": TOKEN}))
    catch_up()
    return printed, [*log, answer]


@pytest.mark.parametrize("max_vacuumed", [files.MAX_VACUUMED_BYTES, 0])
def test_a_purge_leaves_the_credential_in_no_table_and_a_vacuum_in_no_file(admin, monkeypatch, max_vacuumed):
    monkeypatch.setattr(files, "MAX_VACUUMED_BYTES", max_vacuumed)
    monkeypatch.setattr(rows, "MAX_ROWS_PER_STEP", 3)
    printed, _ = spread()
    head = verify().hash
    assert len(tables_with(PART)) >= 8
    assert files_with(PART) or connection.vendor != "sqlite"
    purge(admin, printed)
    assert tables_with(PART) == tables_with(TOKEN[-12:]) == set()
    assert not max_vacuumed or files_with(PART) == files_with(TOKEN[-12:]) == set()
    assert "GITHUB_TOKEN=\\u27e6purged\\u27e7\\nfiller" in Event.objects.get(event_id=printed["id"]).raw
    assert S in admin.get("/sessions/", {"q": "filler"}).text
    assert ToolRequest.objects.get().answered_here
    assert verify(head).hash != head
    assert Purge.objects.get().raw_cuts == "[]"
    assert AuditEntry.objects.filter(action__startswith="purge.").count() == 2
    assert "Done" in admin.get("/purges/").text


@only_sqlite
def test_free_pages_of_a_file_too_large_to_vacuum_are_overwritten(admin, monkeypatch):
    monkeypatch.setattr(files, "MAX_VACUUMED_BYTES", 0)
    store(S, printed := message(token := credentials.github_token("free")))
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as earlier_release:
        old = f"CREATE TABLE old AS SELECT '{f'{token} ' * 9000}' AS text"
        earlier_release.executescript(f"PRAGMA secure_delete=OFF; {old}; DROP TABLE old")
    purge(admin, printed)
    assert not files_with(token[5:13])


@only_sqlite
def test_a_purge_is_not_done_while_a_reader_keeps_old_pages_in_the_log(admin):
    store(S, printed := message(TOKEN))
    with closing(sqlite3.connect(connection.settings_dict["NAME"], isolation_level=None)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM store_event").fetchall()
        start(admin, printed)
        catch_up()
        assert "waits for a long read" in admin.get("/purges/").text
    catch_up()
    assert Purge.objects.get().finished_at
    assert not files_with(PART)


def test_it_does_not_return_when_read_imported_rebuilt_or_printed_again(admin):
    printed, log = spread()
    saved = (
        "".join(export.as_json(Session.objects.get(pk=S), exact=True))
        .replace(S, "sesn_imported")
        .replace("sevt_", "sevt_i")
    )
    assert TOKEN in saved
    purge(admin, printed)
    store(S, *log, message(f"Again: {TOKEN}"))
    store("sesn_3", *log)
    discover(title=f"Now {TOKEN}", metadata={"other": TOKEN})
    snapshots.record_threads(S, [{"id": "sthr_1", "agent": {"system": TOKEN}}], events.START)
    [outcome] = imports.import_files(people.COMMAND_LINE, [("saved.json", lambda: io.BytesIO(saved.encode()))])
    assert outcome.session_id == "sesn_imported"
    list(rebuilding.rebuild(S))
    catch_up()
    assert tables_with(PART) == files_with(PART) == set()
    assert ToolRequest.objects.get(session=S).answered_here


def test_it_does_not_return_with_an_import_that_was_under_way(admin, monkeypatch):
    discover(title=f"Use {TOKEN}")
    store(S, printed := message(TOKEN))
    saved = "".join(export.as_json(Session.objects.get(), exact=True)).replace(S, "sesn_imported")
    missing_pages = duplicates.missing_pages_with
    monkeypatch.setattr(duplicates, "missing_pages_with", lambda erased: purge(admin, printed) or missing_pages(erased))
    assert load(saved.replace("sevt_", "sevt_i")).pk == "sesn_imported"
    assert tables_with(PART)
    catch_up()
    assert not tables_with(PART)


def test_it_does_not_return_with_the_names_and_errors_that_the_api_gives(admin):
    store(S, printed := message(TOKEN))
    purge(admin, printed)
    catalog.record_names({"vlt_1": f"For {TOKEN}"})
    catalog.record_environments([{"id": "env_1", "name": f"With {TOKEN}"}])
    run = Mock(id="run_1", created_at=events.START, error_type="failed", error_message=f"Refused {TOKEN}")
    failed_runs.record("depl_1", Mock(is_archived=False), [run], None)
    assert len(tables_with("⟦purged")) == 3
    assert not tables_with(PART)


def test_the_slow_erasing_of_an_event_happens_outside_any_transaction(admin, monkeypatch):
    store(S, printed := message(TOKEN))
    erase, in_transaction = Eraser.json, set()

    def noting(eraser, raw):
        if "agent.message" in raw:
            in_transaction.add(connection.in_atomic_block)
        return erase(eraser, raw)

    monkeypatch.setattr(Eraser, "json", noting)
    purge(admin, printed)
    store(S, message(f"Again: {TOKEN}"))
    load([message(f"And again: {TOKEN}")])
    assert (in_transaction, tables_with(PART)) == ({False}, set())


def test_a_waiting_call_is_left_to_a_person_who_is_told_what_it_lacks(admin):
    other = credentials.github_token(1)
    asked = [ask(input={"command": f"echo {each}"}) for each in (TOKEN, other)]
    store(S, printed := message(f"{TOKEN} {other}"), *asked, removing := ask(input={"command": f"rm {TOKEN}"}))
    for action, command in (("allow", "echo *"), ("deny", f"echo {other}"), ("deny", "rm *")):
        rules.create(DEV1, rules.Draft(name=action, action=action, tool="bash", input={"command": command}))
    purge(admin, printed)
    requests = ToolRequest.objects.order_by("opened_at")
    assert [RuleSet.in_force().judge(each).finding.verdict for each in requests] == ["person", "person", "deny"]
    assert {each.fingerprint for each in requests} == {""}
    ToolRequest.objects.update(in_inbox=True)
    assert "The agent\u2019s call still has it" in admin.get("/").text
    assert decisions.decide(DEV1, S, removing["id"], "allow").result == "allow"


@pytest.mark.parametrize("field", ["command", "url"])
def test_an_ask_rule_about_the_erased_text_still_asks(admin, field):
    store(S, printed := message(TOKEN), ask(input={field: f"deploy {TOKEN}"}))
    rule = rules.create(DEV1, rules.Draft(name="Tokens", action="ask", tool="*", input={field: "*ghp_*"}))
    purge(admin, printed)
    assert RuleSet.in_force().judge(ToolRequest.objects.get()).finding.rule == rule


def test_an_admin_who_reveals_one_is_offered_its_purge(admin, approver):
    store(S, asked := ask(input={"command": f"echo {TOKEN}"}))
    for place in (f"e{Event.objects.get().pk}n0", f"r{ToolRequest.objects.get().pk}n0"):
        assert f'href="{address(asked)}"' in admin.post(f"/secrets/{place}/reveal/").text
        assert address(asked) not in approver.post(f"/secrets/{place}/reveal/").text


@pytest.mark.parametrize("command", ["sh wipe-prod-7.sh", "DB_PASSWORD=wipe-prod-7.sh; sh $DB_PASSWORD"])
def test_a_purge_cannot_hide_a_command_from_whoever_approves(admin, command):
    store(S, printed := message("DB_PASSWORD=wipe-prod-7.sh"), asked := ask(input={"command": command}))
    purge(admin, printed)
    assert "so it cannot be approved" in admin.get("/").text
    with pytest.raises(Invalid, match="can only be denied"):
        decisions.decide(DEV1, S, asked["id"], "allow")


def test_an_unsent_decision_is_sent_as_typed_and_still_credited(admin):
    store(S, printed := message(TOKEN), asked := ask())
    decisions.decide(DEV1, S, asked["id"], "deny", f"Use {TOKEN}")
    start(admin, printed)
    catch_up()
    assert TOKEN in ToolRequest.objects.get().raw_decision
    assert "has not reached the API" in admin.get("/purges/").text
    ToolRequest.objects.update(first_sent_at=events.START)
    store(S, confirm(asked, "deny", deny_message=f"Use {TOKEN}"))
    catch_up()
    assert ToolRequest.objects.get().answered_here
    assert not tables_with(PART)


def test_only_an_admin_purges_and_only_what_was_chosen(admin, approver):
    store(S, printed := message(f"{TOKEN} DB_PASSWORD={PASSWORD}"))
    assert approver.get(address(printed)).status_code == approver.get("/purges/").status_code == 403
    assert admin.get(address({"id": "sevt_none"})).status_code == 404
    assert "Choose a credential" in admin.post(address(printed)).text
    page = admin.get(address(printed))
    assert PART not in page.text
    chosen = {"secrets": page.context["choices"][1][0]}
    assert [admin.post(address(printed), chosen).status_code for _ in range(2)] == [302, 409]
    store(S, again := message(f"{TOKEN} -p{PASSWORD}"))
    assert Event.objects.get(event_id=again["id"]).parsed.data["content"][0]["text"] == f"{TOKEN} -p⟦purged text⟧"


def test_housekeeping_asks_once_when_nothing_is_being_purged(django_assert_num_queries):
    with django_assert_num_queries(1):
        assert not steps.purge_some()
