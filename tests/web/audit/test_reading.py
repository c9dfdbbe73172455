import csv
import io
import json
import re
import unicodedata
from pathlib import Path

import pytest
from asgiref.sync import async_to_sync
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from dashboard.actions import decisions
from dashboard.store import audit
from dashboard.store.audit import Actor
from dashboard.store.audit import export as audit_export
from dashboard.store.models import AuditEntry, Session, ToolRequest
from dashboard.store.sync import progress
from tests.support.clients import Api
from tests.support.events import ask, confirm, custom_call, idle, result, store
from tests.web.reading import link, query_count, words

S = "sesn_1"
ONCALL = Actor("user", "oncall", "token tb_12345678", role="approver")


def settle(actor, verdict, reason="", input=None):
    store(S, asked := ask(input=input))
    decisions.decide(actor, S, asked["id"], verdict, reason)
    ToolRequest.objects.filter(call_id=asked["id"]).update(delivery="accepted", first_sent_at=timezone.now())
    store(S, confirm(asked, verdict, deny_message=reason if verdict == "deny" else None))
    return asked


def outcomes(client):
    return words(client.get("/audit/?action=request.answered").text)


def rows_of(page):
    return [int(number) for number in re.findall(r"<span>#(\d+)", page)]


def linked_entries(page):
    return sorted({int(number) for number in re.findall(r'href="/audit/(\d+)/"', page)})


def download(client, address):
    async def read(response):
        return b"".join([piece async for piece in response.streaming_content]).decode("utf-8-sig")

    return async_to_sync(read)(client.get(address))


def test_an_approval_reads_with_its_token_note_input_wait_and_run_after_the_session_is_gone(viewer):
    asked = settle(ONCALL, "allow", "Checked the path", {"command": "ls\u202e<b>"})
    assert "no result seen" in outcomes(viewer)
    store(S, result(asked))
    Session.objects.all().delete()
    assert re.search(
        r"Approved by oncall \(token tb_12345678\) bash for lead waited \w+ the tool ran sesn_1 "
        r"Checked the path command ls U\+202E <b>",
        outcomes(viewer),
    )


@pytest.mark.parametrize(
    ("actor", "said"),
    [
        (Actor("rule", "No rm", "rule 1 version 2"), "Denied by the rule “No rm” (rule 1 version 2)"),
        (Actor("deadline", "the deadline"), "Denied by the deadline"),
    ],
)
def test_a_denial_names_who_and_why(viewer, actor, said):
    settle(actor, "deny", "Too risky")
    assert re.search(f"{re.escape(said)}.*the tool did not run.*Too risky", outcomes(viewer))


def test_a_decision_is_one_row_that_opens_to_its_entries(admin):
    store(S, result(asked := settle(ONCALL, "allow")))
    store(S, unconfirmed := ask())
    decisions.decide(ONCALL, S, unconfirmed["id"], "deny", "")
    page = admin.get("/audit/?actor_type=user").text
    assert rows_of(page) == [4, 2]
    assert re.search("3 entries #1 .*Approval by oncall recorded #2 .*Approved by oncall #3 .*Tool ran", words(page))
    assert "threadboard verify_audit" in page
    assert rows_of(admin.get("/audit/?before=4").text) == [2]
    assert rows_of(admin.get("/audit/?before=2").text) == []
    assert rows_of(admin.get("/audit/?action=request.decided").text) == [4, 1]
    offer = link(admin.get("/audit/2/").text, "Make a rule from this")
    assert asked["id"] in offer
    assert admin.get(offer).status_code == 200


def test_what_ended_elsewhere_says_so(viewer):
    store(S, called := custom_call(), result(called, "Order 7 has shipped"))
    store(S, ask(), idle())
    progress.primary_read(S, progress.read_start(S), 0)
    assert re.search("Answered outside Threadboard lookup_order.*Order 7 has shipped", outcomes(viewer))
    assert re.search("Closed without an answer.*The agent moved on", words(viewer.get("/audit/").text))


def test_a_large_input_is_whole_on_the_entrys_own_page(viewer):
    settle(ONCALL, "allow", input={"command": "x" * 5000 + "_end"})
    page = viewer.get("/audit/").text
    assert "x_end" not in page
    assert "x" * 5000 + "_end" in viewer.get(link(page, "Read the whole entry")).text


def test_an_unknown_action_reads_well(viewer):
    audit.record(ONCALL, "session.limit_changed", session_id="gone", new_cents=500, note="a\n\0\ud800")
    for address in ("/audit/", "/audit/1/"):
        assert "Session limit changed by oncall (token tb_12345678) new cents 500" in words(viewer.get(address).text)


def test_a_changed_rule_reads_as_its_terms(viewer):
    audit.record(Actor("user", "oncall"), "rule.changed", rule={"version": 2, "name": "No rm", "tool": "bash"})
    assert "Rule changed by oncall version 2 name No rm tool bash" in words(viewer.get("/audit/").text)


def test_the_page_the_export_and_the_api_filter_alike(viewer):
    settle(ONCALL, "allow", input={"result": "deny"})
    settle(Actor("rule", "No rm"), "deny")
    api = Api("script", "viewer")
    today = timezone.now().date()
    for query, numbers in {
        "result=deny": [3, 4],
        "actor=ONCALL": [1, 2],
        "actor_type=rule&action=request.answered": [4],
        "action=token": [6],
        f"session_id={S}&from={today - today.resolution}&to=9999-12-31": [1, 2, 3, 4],
        "to=2020-01-01": [],
        "actor=%00": [],
    }.items():
        assert linked_entries(viewer.get(f"/audit/?{query}").text) == ([3, 4] if numbers == [4] else numbers)
        exported = [json.loads(line) for line in download(viewer, f"/audit/export.jsonl?{query}").splitlines()]
        assert [entry["number"] for entry in exported] == numbers
        assert api.client.get(f"/api/v1/audit?{query}").json()["data"] == exported
    assert [entry["number"] for entry in api.rows("/audit", limit=4, order="desc")] == [6, 5, 4, 3, 2, 1]
    assert api.get("/audit", result="maybe").status_code == 422


@pytest.mark.parametrize("address", ["?from=soon", "?before=x", f"?before={10**30}", "export.csv?result=maybe"])
def test_a_bad_filter_is_refused(viewer, address):
    response = viewer.get(f"/audit/{address}")
    assert response.status_code == 400
    assert f"“{re.search(r'[?]([a-z]+)', address)[1]}” must be" in response.text


def test_pages_and_batches_miss_nothing_and_take_a_constant_number_of_queries(viewer, monkeypatch):
    settle(ONCALL, "allow")
    few = query_count(viewer, "/audit/")
    for number in range(60):
        audit.record(ONCALL, "session.messaged", session_id=f"sesn_{number}")
    assert query_count(viewer, "/audit/") == few
    first = viewer.get("/audit/").text
    both = first + viewer.get("/audit/" + link(first, "Older")).text
    assert rows_of(both) == list(range(62, 1, -1))
    assert linked_entries(both) == list(range(1, 63))
    monkeypatch.setattr(audit_export, "_BATCH", 7)
    rows = csv.DictReader(io.StringIO(download(viewer, "/audit/export.csv")))
    assert [int(row["number"]) for row in rows] == list(range(1, 63))


def test_the_documented_recipe_checks_a_filtered_export(viewer, monkeypatch, capsys):
    store(S, result(settle(ONCALL, "allow", "é\u2028", {"command": "\0\ud800", "n": 1e-7})))
    recipe = re.search(r"```python\n(.*?)```", Path("docs/audit.md").read_text(), re.DOTALL)[1]
    export = download(viewer, "/audit/export.jsonl?action=request.answered")
    monkeypatch.setattr("sys.stdin", io.StringIO(export + export.replace('"oncall"', '"forger"')))
    with pytest.raises(SystemExit, match="Entry 2 was changed"):
        exec(recipe, {})
    assert capsys.readouterr().out == f"2 {AuditEntry.objects.get(number=2).hash}\n"


def test_the_csv_has_the_outcome_in_one_row(viewer):
    store(S, result(settle(ONCALL, "allow", "=1+1")))
    [row] = csv.DictReader(io.StringIO(download(viewer, "/audit/export.csv?action=request.answered")))
    assert [row[name] for name in ("actor_name", "result", "reason", "ran")] == ["oncall", "allow", "'=1+1", "ok"]


def test_the_csv_opens_in_a_spreadsheet_with_its_letters_and_times(db):
    settle(ONCALL, "deny", "Für Müller nicht, 北京", {"command": "echo Jürgen\nls"})
    entry = AuditEntry.objects.get(action="request.answered")
    written = "".join(audit_export.as_csv(AuditEntry.objects.filter(pk=entry.pk), exact=True))
    assert written.startswith("\ufeffnumber,")
    [row] = csv.DictReader(io.StringIO(written))
    assert (row["reason"], row["input"]) == ("Für Müller nicht, 北京", '{"command":"echo Jürgen\\nls"}')
    assert row["at"] == entry.at.isoformat(" ")[:19]


@given(
    st.text(st.sampled_from('=+-@\t\r\n ;,"a\0\ud800\xa0\u200b\u3000\uff1d\uff0b\uff0d\uff20\ufe66') | st.characters())
)
def test_no_cell_can_run_whichever_separator_a_spreadsheet_expects(db, text):
    entry = audit.record(ONCALL, "request.answered", reason=text, tool=text, input=text, other=text)
    written = "".join(audit_export.as_csv(AuditEntry.objects.filter(pk=entry.pk), exact=True)).encode().decode()
    for separator in ",;\t":
        rows = list(csv.reader(io.StringIO(written), delimiter=separator))
        assert len(rows) == 2
        for cell in rows[1]:
            assert not cell.startswith(("\t", "\r"))
            assert not unicodedata.normalize("NFKC", cell).lstrip().startswith(tuple("=+-@"))
