"""What the rules say of a waiting call: marks for its script, and the reason for each mark."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

from dashboard.rules.judging import Finding, Judgement, Verdict
from dashboard.runtime.masks import SIGNED_MASK
from dashboard.store.models import RuleAction
from dashboard.trace.secrets import find_secrets, mask

MAX_QUOTED_COMMANDS = 3

_WEAKEST_FIRST = list(reversed(Verdict))


@dataclass(frozen=True)
class Explanation:
    verdict: Verdict
    words: str
    commands: list[str]
    """Empty if it is about the whole call."""

    @property
    def quoted(self) -> list[str]:
        return [mask(command).partition("\n")[0] for command in self.commands[:MAX_QUOTED_COMMANDS]]

    @property
    def unquoted_count(self) -> int:
        return len(self.commands[MAX_QUOTED_COMMANDS:])


def marks_of(judgement: Judgement) -> list[tuple[int, str]]:
    """Where each run of the script ends, and its CSS classes. Where commands overlap, the stricter verdict shows."""
    if not _has_marks(judgement):
        return []
    classes = [""] * max(command.end for command, _ in judgement.commands)
    in_order = sorted(judgement.commands, key=lambda each: (_WEAKEST_FIRST.index(each[1].verdict), each[0].start))
    for command, finding in in_order:
        name, length = f"verdict-{finding.verdict}", command.end - command.start
        classes[command.start : command.end] = [f"{name} verdict-sign", *[name] * length][:length]
    runs, end = [], 0
    for name, characters in groupby(classes):
        end += len(list(characters))
        runs.append((end, name))
    return runs


def moved_marks(marks: list[tuple[int, str]], script: str, shown: str) -> list[tuple[int, str]]:
    """The marks of a script, for its text with masks."""
    exact_ends, shifts = [0], [0]
    secrets = {secret.start: secret for secret in find_secrets(script)} if shown != script else {}
    for each in SIGNED_MASK.finditer(shown):
        if secret := secrets.get(each.start() - shifts[-1]):
            exact_ends.append(secret.end)
            shifts.append(each.end() - secret.end)
    return [(end + shifts[bisect_right(exact_ends, end) - 1], classes) for end, classes in marks]


def explanations_of(judgement: Judgement) -> list[Explanation]:
    """One for each way in which commands are held back, then one for all that are covered."""
    if not _has_marks(judgement):
        whole = judgement.finding
        return [Explanation(whole.verdict, _why(whole), [])] if whole.rule and whole.verdict is Verdict.PERSON else []
    held = defaultdict(list)
    for command, finding in judgement.masked_commands:
        if finding.verdict is not Verdict.ALLOW:
            held[finding.verdict, _why(finding, command.problem)].append(command.text)
    explanations = [Explanation(verdict, words, commands) for (verdict, words), commands in held.items()]
    allowing = (each.rule for _, each in judgement.commands if each.verdict is Verdict.ALLOW)
    if names := dict.fromkeys(f"“{rule.name}”" for rule in allowing if rule):
        explanations.append(Explanation(Verdict.ALLOW, f"Covered by {', '.join(names)}.", []))
    return explanations


def _has_marks(judgement: Judgement) -> bool:
    return any(finding.rule for _, finding in judgement.commands)


def _why(finding: Finding, problem: str = "") -> str:
    rule = finding.rule
    if rule is None:
        return problem or "Covered by no rule."
    if finding.is_uncertain:
        verb = "apply to" if rule.action == RuleAction.ASK else rule.action
        return f"The rule “{rule.name}” might {verb} this, but there is doubt. {problem}".strip()
    return f"The rule “{rule.name}” {'denies this' if finding.verdict is Verdict.DENY else 'always asks a person'}."
