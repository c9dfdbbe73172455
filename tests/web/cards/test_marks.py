import html
import json
import re

import pytest

from dashboard.actions import rules
from dashboard.automation import enforcing
from dashboard.rules import ruleset
from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry, Rule, Session, ToolRequest
from dashboard.web.cards.views import RequestView
from dashboard.web.inbox.views import InboxCursor, InboxView
from dashboard.web.transcript.live import TraceView
from tests.support.events import ask, call, confirm, result, store
from tests.web.live.test_catching_up import Page
from tests.web.reading import words

ADMIN = Actor("user", "admin", role="admin")


def rule(glob, action="allow"):
    return Rule.objects.create(name=glob, action=action, tool="bash", raw_input=json.dumps({"command": glob}))


def bash(script):
    return ask(input={"command": script})


def marked(page, verdict):
    return html.unescape("".join(re.findall(rf'<span class="[^"]*verdict-{verdict}[^"]*">([^<]*)', page)))


def ran(tool, failed=False, **given):
    called = call(tool, given)
    return called, result(called, is_error=failed)


def test_the_script_is_marked_by_command_and_keeps_its_text(approver):
    script = "cd '/é <b>' && echo $(rm x) | git push # done\nsh -c 'cd /; curl y'"
    store("sesn_1", bash(script))
    for glob in ("cd *", "echo *"):
        rule(glob)
    rule("git push*", "ask")
    page = approver.get("/").text
    assert marked(page, "allow") == "cd '/é <b>'echo $()"
    assert marked(page, "person") == "rm xgit pushsh -c 'cd /; curl y'"
    assert html.unescape(re.sub("<[^>]*>", "", re.search('<dd class="code">(.*?)</dd>', page, re.S)[1])) == script
    assert "The rule “git push*” always asks a person. git push Covered by “cd *”, “echo *”." in words(page)


def test_nothing_is_marked_when_no_rule_bears_on_the_call(approver):
    store("sesn_1", bash("make && rm x"))
    rule("git *")
    assert not re.search("verdict-|card-reason", approver.get("/").text)


@pytest.mark.parametrize("where", ["inbox", "request", "transcript"])
def test_the_marks_follow_the_rules_live(db, where):
    store("sesn_1", asked := bash("ls; rm x"))
    page = Page(
        *{
            "inbox": (InboxView(can_decide=True), InboxCursor((), 0)),
            "request": (RequestView("sesn_1", asked["id"], can_decide=True), 0),
            "transcript": (TraceView("sesn_1", "", can_decide=True), 0),
        }[where]
    )
    made = rules.create(ADMIN, rules.Draft("List", "allow", "bash", input={"command": "ls *"}))
    assert marked(page.catch_up(), "allow") == "ls"
    rules.delete(ADMIN, made.pk)
    unmarked = page.catch_up()
    assert "card-input" in unmarked
    assert "verdict-" not in unmarked


def test_a_call_is_judged_once_until_the_rules_change(approver, monkeypatch):
    judged, judge = [], ruleset.judge
    monkeypatch.setattr(ruleset, "judge", lambda *args: judged.append(args) or judge(*args))
    store("sesn_1", bash("ls; rm x"))
    for count, glob in enumerate(("ls *", "cd *"), start=1):
        rule(glob)
        for address in ("/", "/", "/sessions/sesn_1/"):
            approver.get(address)
        assert len(judged) == count


def test_the_audit_names_every_rule_that_allowed_a_call(db):
    store("sesn_1", bash("cd /a && ls && ls b"))
    first, second = rule("cd *"), rule("ls *")
    enforcing.Enforcer(Session.objects.get().follower).enforce()
    assert AuditEntry.objects.get(action="request.decided").actor_name == "cd *, ls *"
    assert enforcing.decisions_by_rule() == {first.pk: 1, second.pk: 1}


def test_precedent_counts_earlier_decisions_on_the_same_call_in_any_session(approver, api):
    for number, (script, answer) in enumerate([("a", "allow"), ("a", "deny"), ("a", "allow"), ("b", "deny")]):
        store(f"sesn_old{number}", asked := bash(script), confirm(asked, answer))
    store("sesn_1", bash("a"))
    assert "Same call Approved 2 times, denied 1 time" in words(approver.get("/").text)
    counts = [tuple(each["precedent"].values()) for each in api.get("/requests").json()["data"]]
    assert counts == [(0, 0), (1, 0), (1, 1), (0, 0), (2, 1)]
    ToolRequest.objects.filter(answer_denies=True).update(decider_type="deadline", answered_here=True)
    assert "Approved 2 times, never denied" in words(approver.get("/sessions/sesn_1/").text)


def test_json_gives_the_commands_and_filters_by_agent_and_tool(api):
    store("sesn_1", bash("ls; rm x"), ask("read", {"file_path": "a"}))
    rule("ls *")
    [found] = api.get("/requests?tool=bash&agent=lead").json()["data"]
    assert found["commands"] == [
        {"text": "ls", "verdict": "allow", "rule": "ls *"},
        {"text": "rm x", "verdict": "person", "rule": None},
    ]
    assert api.get("/requests?agent=other").json()["data"] == []


@pytest.mark.parametrize(
    ("script", "is_shown"),
    [
        ("bash cleanup.sh", True),
        ("cd /w && ./bin/cleanup.sh", True),
        ("sudo sh < ../bin/cleanup.sh", True),
        ('sh "$HOME/bin/cleanup.sh"', True),
        ("cd /other && bash cleanup.sh", False),
        ("bash up.sh", False),
    ],
)
@pytest.mark.parametrize(
    "write",
    [
        {"tool": "write", "file_path": "/w/bin/cleanup.sh", "content": "wipe_disk"},
        {"tool": "bash", "command": "cd /w/bin && cat > cleanup.sh <<'END'\nwipe_disk\nEND"},
    ],
)
def test_a_card_shows_what_was_written_to_a_file_that_it_names(approver, write, script, is_shown):
    store("sesn_1", *ran(**write), bash(script))
    assert ("wipe_disk" in approver.get("/").text) == is_shown


def test_only_the_changes_that_make_up_the_file_are_shown(approver):
    path = {"file_path": "/w/é.sh"}
    store("sesn_2", *ran("write", **path, content="elsewhere"))
    store("sesn_1", *ran("write", **path, content="replaced"), *ran("write", **path, content="whole"))
    store("sesn_1", *ran("edit", **path, old_string="x", new_string="edited"))
    store("sesn_1", *ran("write", failed=True, **path, content="unwritten"))
    store("sesn_1", refused := ask("write", {**path, "content": "refused"}), confirm(refused, "deny"), bash("sh é.sh"))
    page = Page(InboxView(can_decide=True), InboxCursor((), 0))
    shown = words("".join(page.update.swaps))
    assert re.findall("elsewhere|replaced|whole|edited|unwritten|refused", shown) == ["whole", "edited"]
    store("sesn_1", *ran("write", **path, content="meanwhile"), log="sthr_a")
    assert "meanwhile" in page.catch_up()
