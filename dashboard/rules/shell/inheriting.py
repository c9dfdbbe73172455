"""What a command gets from the script around it: input and variables."""

import re
from collections.abc import Sequence

from dashboard.rules.shell.commands import Command, all_commands
from dashboard.rules.shell.effects import variable_name
from dashboard.rules.shell.words import Word

_OPENERS = ("(", "{", "if", "while", "until", "for")
_CLOSERS = (")", "}", "fi", "done")
_DECLARES = ("export", "declare", "typeset", "local", "readonly")
# `||` and `elif` are here so that they are not taken for `|` and `if`.
_SIGNS = re.compile("|".join(map(re.escape, ("||", "elif", "|", *_OPENERS, *_CLOSERS))))


def pass_on_input(commands: Sequence[Command]) -> None:
    """Any command in a block or behind a wrapper may be the one that reads its input, or writes its output."""
    blocks: list[int] = []  # Where each open block begins.
    piped: list[set[str]] = [set()]  # What is piped into the script, and into each open block.
    stage = 0  # Where the command or block that has just ended begins.
    for index, command in enumerate(commands):
        texts = piped[-1]
        for sign in _SIGNS.findall(command.joiner) + (["for"] if command.program == "for" else []):
            if sign == "|":
                texts = {text for each in all_commands(commands[stage:index]) for text in _texts_passed_on(each)}
            elif sign in _OPENERS:
                blocks.append(index)
                piped.append(texts)
            elif sign in _CLOSERS and blocks:
                stage = blocks.pop()
                piped.pop()
                texts = piped[-1]
        for each in command.with_inner():
            each.piped_texts |= texts
        # The redirect of `{ cat; } < file` is a command without words. To be safe, it counts for all before it.
        if not command.words and not command.assignments and command.joiner.endswith(_CLOSERS):
            _share_redirects(command, commands[:index])
            for each in all_commands(commands[:stage]):
                each.unlikely_reads += command.reads
        else:
            _share_redirects(command, command.wrapped)
            stage = index


def pass_on_variables(commands: Sequence[Command], outer: Sequence[Word] = ()) -> None:
    """Order is ignored, as a loop can undo it. So is `export`, as an earlier call may have exported the name."""
    if not commands:
        return
    kept = dict.fromkeys([*outer, *(word for each in all_commands(commands) for word in _kept_assignments(each))])
    for command in commands:
        replaced = {variable_name(word) for word in command.assignments}
        command.environment = [*command.assignments, *(word for word in kept if variable_name(word) not in replaced)]
        pass_on_variables(command.substituted, list(kept))
        pass_on_variables(command.wrapped, command.environment)


def _kept_assignments(command: Command) -> list[Word]:
    if command.program in _DECLARES:
        return [*command.assignments, *command.arguments]
    return [] if command.words else command.assignments


def _share_redirects(outer: Command, commands: Sequence[Command]) -> None:
    for each in all_commands(commands):
        each.reads += outer.reads
        if outer.input_text is not None:
            each.outer_texts.add(outer.input_text)


def _texts_passed_on(command: Command) -> set[str]:
    printed = command.arguments if command.program in ("echo", "printf") else []
    return command.given_texts | {word.text for word in printed}
