import json

import pytest

from dashboard.automation.authoring.offers import MAX_DRAFTS, NoRuleHelps, Scope, drafts_for
from dashboard.store.models import Rule, ToolRequest


def offered(given, rules=(), tool="bash", **call):
    request = ToolRequest(session_id="sesn_1", tool_name=tool, raw_call=json.dumps({"input": given, **call}))
    saved = [
        Rule(name=glob, action=action, tool=tool, raw_input=json.dumps({"command": glob})) for action, glob in rules
    ]
    return [draft.input for draft in drafts_for(request, saved, Scope.SESSION)]


@pytest.mark.parametrize(
    ("script", "globs"),
    [
        ("cd /w && pytest -q 2>&1 | tail -5; pytest -x", ["pytest *", "tail *"]),
        ("git status --short && git push origin fix", ["git status *", "git push origin fix"]),
        ("python -m pytest tests && python tool.py", ["python -m pytest *", "python tool.py"]),
        ("rm -rf build/*", ["rm -rf build/[*]"]),
        ("find . -name x -delete", ["find . -name x -delete"]),
        ("echo hi > notes.txt", ["echo hi > notes.txt"]),
        ("sudo apt update", ["sudo apt update"]),
        ("lsof -i", ["lsof -i"]),
        ('echo "$(git rev-parse HEAD)"', ["echo *", "git rev-parse *"]),
    ],
)
def test_each_uncovered_command_gets_one_narrow_rule(script, globs):
    assert offered({"command": script}, [("allow", "cd *")]) == [{"command": glob} for glob in globs]


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("ls && git -C /w push", "“git push[*]” comes first"),
        ("$TOOL run", "known only when it runs"),
        ("name=build; rm -r $name", "can differ"),
        ("ls | xargs rm", "can differ"),
        ("python - <<END\nprint(1)\nEND", "can differ"),
        ("cd /w", "already allow"),
        ("; ".join(f"tool{number}" for number in range(MAX_DRAFTS + 1)), "more than"),
    ],
)
def test_it_says_why_no_rule_would_help(script, why):
    with pytest.raises(NoRuleHelps, match=why):
        offered({"command": script}, [("allow", "cd *"), *([("ask", "git push*")] if "git" in script else [])])


@pytest.mark.parametrize(
    ("tool", "given", "conditions"),
    [
        ("read", {"file_path": "/w/src/a.py", "limit": 5}, {"file_path": "/w/src/*"}),
        ("read", {"file_path": "/a.py"}, {"file_path": "/a.py"}),
        ("write", {"file_path": "/w/a.py", "content": "x" * 9000}, {"file_path": "/w/a.py"}),
        ("web_fetch", {"url": "https://docs.example.com/a?b"}, {"url": "https://docs.example.com/*"}),
        ("refund", {"order": "7", "cents": 500}, {"order": "7", "cents": "500"}),
    ],
)
def test_another_tool_gets_a_rule_for_what_it_acts_on(tool, given, conditions):
    assert offered(given, tool=tool) == [conditions]


def test_a_servers_tool_is_allowed_only_for_its_whole_input():
    given = {"host": "staging", "command": "ls /"}
    assert offered(given, mcp_server_name="ssh") == [given]
    with pytest.raises(NoRuleHelps):
        offered({"body": "x" * 9000}, tool="post", mcp_server_name="chat")
