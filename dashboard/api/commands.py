"""What the rules say of each command in a call, as JSON."""

from dataclasses import dataclass

from dashboard.rules.judging import Judgement, Verdict


@dataclass
class JudgedCommand:
    text: str
    verdict: Verdict
    rule: str | None
    """The name of the rule that gives the verdict."""


def commands_of(judgement: Judgement) -> list[JudgedCommand]:
    return [
        JudgedCommand(command.text, finding.verdict, finding.rule.name if finding.rule else None)
        for command, finding in judgement.commands
    ]
