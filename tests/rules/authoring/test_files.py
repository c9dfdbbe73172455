import json
from datetime import UTC, datetime

import pytest
from django.core.management import call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.actions import rules
from dashboard.actions.access import people
from dashboard.actions.errors import Conflict
from dashboard.automation.authoring import files
from dashboard.management.base import Refusal, ThreadboardCommand
from dashboard.store.models import AuditEntry, Rule

pytestmark = pytest.mark.django_db
FILE = "rules:\n- name: Café\n  action: deny\n  tool: bash\n  input:\n    command: rm *\n"


@pytest.fixture
def apply(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(ThreadboardCommand, "needs_database", False)  # The test's own is ready.
    monkeypatch.setattr("dashboard.management.base._keep_journal_mode", lambda: None)

    def run(content, *flags):
        (tmp_path / "rules.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        call_command("apply_rules", tmp_path / "rules.yaml", *flags)
        return capsys.readouterr().out

    return run


def stored(name, **fields):
    return Rule.objects.create(**{"name": name, "action": "allow", "tool": "read"} | fields)


def test_applying_an_export_changes_nothing(apply, capsys):
    stored("Same", is_on=False, raw_input=json.dumps({"path": "a\r\nb ", "limit": "010", "empty": ""}))
    stored("Same", agent="null", tool="*", session_id="sesn_1", is_suspended=True)
    stored("no", expires_at=datetime(2020, 1, 1, 0, 0, 0, 5, tzinfo=UTC), reason="Ended")
    call_command("export_rules")
    assert apply(capsys.readouterr().out) == "0 added, 0 changed, 0 removed.\n"
    assert not AuditEntry.objects.exists()


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(" \t\n\r\x85\u2028\ufeff*&!#:-'\"“~[{no1é\\", max_size=6))
def test_any_text_survives_the_file(text):
    rule = Rule(name="a", action="ask", tool="b", agent=text, reason=text, raw_input=json.dumps({text: text}))
    assert [entry.draft for entry in files.load(files.dump([rule]))] == [rules.Draft.of(rule)]


def test_changes_are_printed_and_audited_and_a_dry_run_makes_none(apply):
    kept, _ = stored("Café"), stored("Old")
    content = FILE + "- {name: no, action: allow, tool: 1.10, agent: null, is_on: off}\n"
    planned = apply(content, "--dry-run")
    assert not AuditEntry.objects.exists()
    done = apply(content).splitlines()
    assert planned.splitlines()[:-1] == done[:-1]
    assert [line for line in done if line[0] != " "] == [
        *("Remove 'Old'", "Change 'Café'", "Add 'no'"),
        "1 added, 1 changed, 1 removed.",
    ]
    assert {"  - action: 'allow'", "  + action: 'deny'"} <= set(done)
    changed, added = Rule.objects.order_by("pk")
    assert (changed.pk, changed.version, changed.input) == (kept.pk, 2, {"command": "rm *"})
    assert (added.name, added.tool, added.agent, added.is_on) == ("no", "1.10", "", False)
    actions = AuditEntry.objects.order_by("number").values_list("action", flat=True)
    assert list(actions) == ["rule.deleted", "rule.changed", "rule.created"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    assert files.load(FILE.replace("\n", "\r\n").encode(encoding)) == files.load(FILE.encode())


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("# Nothing\n", "The file is empty"),
        ("rules:\n", "Line 1: .* To remove every rule"),
        ("{}", "Line 1: .* To remove every rule"),
        (FILE.encode("cp1252"), "Line 2: This is not UTF-8"),
        (FILE.replace("    c", "\tc"), "Line 6: YAML takes no tab"),
        (FILE.replace("bash", "*"), "Line 4: .* single quotes"),
        (FILE.replace("rm *", "*secrets"), "Line 6: .* single quotes"),
        (FILE.replace("rm *", "! rm *"), "Line 6: .* single quotes"),
        (FILE.replace("rm *", "[rm]"), "Line 6: 'command' must be one text"),
        (FILE.replace("rm *", "“rm *”"), "Line 6: Curly quotes"),
        (FILE.replace("rm *", '"\\UFFFFFFFF"'), "Line 6: This escape"),
        (FILE.replace("rm *", "\x1b"), "Line 6: Remove the control character"),
        (FILE.replace("    command", "# command"), 'Line 5: Under "input:"'),
        (FILE.replace("    command", "  command"), "Line 6: The key 'command' is unknown"),
        (FILE + "  tool: read\n", "Line 7: 'tool' is given twice"),
        (FILE + FILE, "Line 7: 'rules' is given twice"),
        (FILE + "---\n" + FILE, "Line 7: .* single document"),
        (FILE + "- {name: a, action: permit, tool: b}", "Line 7: The action must be"),
        (FILE + "- {name: a, action: ask, tool: b}\n" * 200, "Line 206: .* limit of 200"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nrules: [*b, *b]", "Line 1: Aliases"),
        ("[" * 100_000, "Line 1: .* 10 levels"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_file_names_its_line_and_changes_nothing(apply, content, why):
    rule = stored("Old")
    with pytest.raises(Refusal, match=why):
        apply(content)
    assert list(Rule.objects.all()) == [rule]


def test_changes_are_refused_if_the_rules_changed_since_they_were_worked_out():
    old, _ = stored("Old"), stored("Added meanwhile")
    with pytest.raises(Conflict):
        rules.change_all(people.COMMAND_LINE, [old], [rules.Change(old, None)])
    assert Rule.objects.count() == 2
