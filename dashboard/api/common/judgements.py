"""What the rules say of a call and of each command in it, as JSON."""

from dataclasses import dataclass

from dashboard.actions.permissions import Permission, may
from dashboard.rules.judging import Judgement, Verdict
from dashboard.store.audit import Actor


@dataclass
class JudgedCommand:
    text: str
    verdict: Verdict
    rule: str | None
    """The name of the rule that gives the verdict."""


@dataclass
class RequiredApprovals:
    rule: str
    group: str | None
    approvals: int


def required_by(judgement: Judgement) -> list[RequiredApprovals]:
    return [RequiredApprovals(rule.name, rule.group or None, rule.approvals) for rule in judgement.requiring]


def commands_of(judgement: Judgement, reader: Actor) -> list[JudgedCommand]:
    commands = judgement.commands if may(reader, Permission.REVEAL) else judgement.masked_commands
    return [
        JudgedCommand(command.text, finding.verdict, finding.rule.name if finding.rule else None)
        for command, finding in commands
    ]
