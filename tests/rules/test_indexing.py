import json

from dashboard.rules.indexing import RuleIndex
from dashboard.rules.judging import judge
from dashboard.store.models import Rule, ToolRequest
from tests.rules.test_commands import GROUPS

SCRIPTS = [
    *(text for group in GROUPS if group["field"] == "command" for text, _ in group["cases"]),
    *("g'it' push", "gi\\\nt push", "$g push", "g?t push", "$'\\x67it' push", "ssh a 'g\"\"it push'", "GIT push"),
    *("ssh a '$g push'", "echo x | sh", "ls 'open", "if ls; then ls; fi", ""),
]
GLOBS = ["git push*", "git *", "rm -rf*", "pytest*", "cd * && git *", "* | tee*", "if ls; then ls; fi"]


def test_a_skipped_rule_would_have_changed_no_verdict():
    rules = [
        Rule(action=action, tool="bash", raw_input=json.dumps({"command": glob}))
        for action in ("allow", "deny")
        for glob in GLOBS
    ]
    index, skipped_in_all = RuleIndex(rules), 0
    for script in SCRIPTS:
        request = ToolRequest(tool_name="bash", raw_call=json.dumps({"input": {"command": script}}))
        kept = list(map(id, index.rules_for(request)))
        skipped = [rule for rule in rules if id(rule) not in kept]
        skipped_in_all += len(skipped)
        assert not any(finding.rule for _, finding in judge(skipped, request).commands), script
    assert skipped_in_all > len(SCRIPTS)
