"""Judges a call that is not stored."""

import json

from dashboard.rules.judging import judge
from dashboard.store.models import Rule, ToolRequest


def judgement(rules, value, tool="bash", field="command"):
    """`rules` are pairs of an action and a glob on the field."""
    saved = [Rule(action=action, tool=tool, raw_input=json.dumps({field: glob})) for action, glob in rules]
    return judge(saved, ToolRequest(tool_name=tool, raw_call=json.dumps({"input": {field: value}})))


def verdict(rules, value, **call):
    return judgement(rules, value, **call).finding.verdict


def allowing(*globs):
    return [("allow", glob) for glob in globs]
