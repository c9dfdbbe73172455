"""A script that is too long to parse is still judged, and no cache keeps it."""

import gc
import json
import weakref

import pytest

from dashboard.rules.ruleset import RuleSet
from dashboard.rules.shell.parsing import MAX_SCRIPT_LENGTH
from dashboard.store.models import Rule, ToolRequest
from tests.rules.judging import judgement

SCRIPT = "rm " + "x" * MAX_SCRIPT_LENGTH


@pytest.mark.parametrize(("glob", "verdict"), [("rm *", "deny"), ("git push *", "person")])
def test_a_deny_rule_bears_on_it(glob, verdict):
    finding = judgement([("allow", "*"), ("deny", glob)], SCRIPT).finding
    assert (finding.verdict, finding.rule.action) == (verdict, "deny")


def test_it_is_not_kept_once_it_is_judged():
    rules = RuleSet([Rule(action="deny", tool="bash", raw_input=json.dumps({"command": "rm *"}))])
    request = ToolRequest(tool_name="bash", raw_call=json.dumps({"input": {"command": SCRIPT}}))
    command = weakref.ref(rules.judge(request).commands[0][0])
    gc.collect()
    assert command() is None
