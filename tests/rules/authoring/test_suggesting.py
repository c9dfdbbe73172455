import html
import re

from dashboard.actions import decisions
from dashboard.store.audit import Actor
from tests.support.events import ask, confirm, store
from tests.web.reading import words

S = "sesn_1"
PERSON = Actor("user", "dev1", role="approver")


def decide(*commands, by=PERSON, result="allow"):
    for command in commands:
        store(S, asked := ask(input={"command": command}))
        decisions.decide(by, S, asked["id"], result)


def suggested(api):
    return [(*row["input"].values(), row["approved"]) for row in api.rows("/rules/suggestions", limit=1)]


def test_only_what_people_often_approve_and_never_deny_is_suggested(api):
    decide(*(f"cd /w && pytest -k {n} | tail; cd .." for n in range(3)), "pytest", "make", "make")
    decide("make", "make", "make", by=Actor("rule", "Make"))
    decide("tail /etc/shadow", result="deny")
    assert suggested(api) == [("pytest *", 4), ("cd *", 3)]


def test_a_suggestion_goes_once_a_rule_covers_it(api):
    decide(*["ls; git log"] * 3)
    assert api.post("/rules", api.rows("/rules/suggestions")[0]).status_code == 201
    assert suggested(api) == [("git log *", 3)]
    api.post("/rules", {"name": "Git", "action": "ask", "tool": "bash", "input": {"command": "git *"}})
    assert suggested(api) == []


def test_another_tools_call_is_suggested_exactly(api):
    for _ in range(3):
        store(S, asked := ask("read", {"file_path": "/app/*.md"}), confirm(asked))
    assert suggested(api) == [("/app/[*].md", 3)]


def test_a_suggestion_leads_to_the_filled_form(admin):
    decide(*["git status -s"] * 3)
    page = admin.get("/rules/").text
    assert "matches git status * Approved 3 times, never denied" in words(page)
    form = admin.get(html.unescape(re.search(r'href="([^"]+)">Review', page)[1])).text
    assert ">\ngit status *<" in form
    assert re.search(r'value="allow"[^>]* checked', form)
