"""Makes a backtest quick, by skipping the rules about a program that a call does not mention."""

import re
from collections.abc import Iterable

from dashboard.rules import wildcards
from dashboard.rules.judging import shell_field
from dashboard.rules.shell.parsing import parse_pattern, parse_script
from dashboard.store.models import Rule, RuleAction, ToolRequest

_PROGRAM = re.compile(r"[a-z][a-z0-9]*(?=[ *]|$)")
_QUOTING = re.compile(r"""\\\n|["'\\]""")


class RuleIndex:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = [(rule, _program_of(rule)) for rule in rules]

    def rules_for(self, request: ToolRequest) -> list[Rule]:
        """They give the call the same verdict as all the rules do."""
        script = request.input["command"] if shell_field(request.input) == "command" else ""
        try:
            commands = [each for command in parse_script(script) for each in command.with_inner()]
        except Exception:  # `judge` reports it, and leaves the call to a person.
            commands = []
        if not commands:
            return [rule for rule, _ in self._rules]
        words = (word.text for command in commands for word in (*command.assignments, *command.words))
        text = _QUOTING.sub("", " ".join([script, *words])).casefold()
        may_be_anything = any(command.problem for command in commands)
        return [
            rule
            for rule, program in self._rules
            if program in text or (may_be_anything and rule.action != RuleAction.ALLOW)
        ]


def _program_of(rule: Rule) -> str:
    """The program that the rule's glob on `command` starts with, or empty if it could be about any."""
    glob = rule.input.get("command", "").strip()
    if not (found := _PROGRAM.match(glob)):
        return ""
    patterns = parse_pattern(wildcards.from_glob(glob))
    return found[0] if patterns and patterns[0].program.rstrip(wildcards.ANY_TEXT) == found[0] else ""
