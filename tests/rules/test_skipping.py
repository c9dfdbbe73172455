import json

from dashboard.rules import judging
from dashboard.store.models import Rule, ToolRequest
from tests.rules.test_commands import GROUPS

SCRIPTS = [
    *(text for group in GROUPS if group["field"] == "command" for text, _ in group["cases"]),
    *("g'it' push", "gi\\\nt push", "$g push", "g?t push", "$'\\x67it' push", "ssh a 'g\"\"it push'", "GIT push"),
    *("ssh a '$g push'", "echo x | sh", "ls 'open", "if ls; then ls; fi", "", "pip install x"),
    *("ssh a <<< $'\\x67it push'", "echo $'\\x67it push' | ssh a", "ssh a push < $'\\x67it'"),
]
GLOBS = [
    "git push*",
    "git *",
    "rm -rf*",
    "pytest*",
    "cd * && git *",
    "* | tee*",
    "if ls; then ls; fi",
    "pip3 *",
    "git*push*",
]


def test_a_skipped_rule_would_have_changed_no_verdict(monkeypatch):
    rules = [
        Rule(action=action, tool="bash", raw_input=json.dumps({"command": glob}))
        for action in ("allow", "deny")
        for glob in GLOBS
    ]
    relevant, skipped_in_all = judging._relevant, 0

    def only_skipped(rules, *call):
        nonlocal skipped_in_all
        kept = list(map(id, relevant(rules, *call)))
        skipped_in_all += len(rules) - len(kept)
        return [rule for rule in rules if id(rule) not in kept]

    monkeypatch.setattr(judging, "_relevant", only_skipped)
    for script in SCRIPTS:
        request = ToolRequest(tool_name="bash", raw_call=json.dumps({"input": {"command": script}}))
        assert not any(finding.rule for _, finding in judging.judge(rules, request).commands), script
    assert skipped_in_all > len(SCRIPTS)
