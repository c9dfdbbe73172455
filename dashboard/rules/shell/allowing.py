"""Which commands an allow rule's glob covers. The glob is parsed as shell too, and read narrowly."""

import re
from collections.abc import Iterator, Sequence

from dashboard.rules import globs
from dashboard.rules.shell.commands import Command
from dashboard.rules.shell.effects import changes_what_runs, effects_of, variable_name
from dashboard.rules.shell.words import Word
from dashboard.rules.wildcards import ANY_NAME, ANY_TEXT, has_wildcard, to_glob

# After one of these, `build*` names what is acted on, so it covers no further argument as `status*` does.
_ACTS_ON_ARGUMENTS = re.compile(
    "rm|rmi|rmdir|unlink|shred|truncate|mv|cp|scp|rsync|ln|dd|tee|cat|touch|mkdir|chmod|chown|chgrp|p?kill(all)?"
    "|push|delete|destroy|drop|remove|stop|restart|add|(un)?install|-[dD]|--delete"
)
_STEM = re.compile(rf"([^/{ANY_TEXT}]*[^\W_]){ANY_TEXT}+")
_PROGRAM_NAME = re.compile(r"[\w.+-]+")


def covered(patterns: Sequence[Command], commands: Sequence[Command]) -> Iterator[Command]:
    """Yields the covered commands, at any depth. A glob of several commands covers them only in that order."""
    for start in range(len(commands) - len(patterns) + 1):
        run = commands[start : start + len(patterns)]
        if patterns and _is_joined_alike(patterns, run) and all(map(_covers, patterns, run)):
            for pattern, command in zip(patterns, run, strict=True):
                yield command
                # `sudo apt update` vouches for what sudo runs, and `sudo *` does not.
                for inner, given in ((pattern.wrapped, command.wrapped), (pattern.substituted, command.substituted)):
                    if not any(each.program.startswith(ANY_TEXT) for each in inner):
                        yield from covered(inner, given)
    for command in commands:
        for inner_commands in filter(None, (command.wrapped, command.substituted)):
            yield from covered(patterns, inner_commands)


def needs_no_rule(command: Command) -> bool:
    """It only sets a variable that chooses nothing, or is the head of a loop over one."""
    runs_nothing = not command.words or command.words[0].source == "for"
    has_effect = command.writes or effects_of(command) or any(map(changes_what_runs, command.assignments))
    return runs_nothing and not has_effect and not command.problem


def _is_joined_alike(patterns: Sequence[Command], run: Sequence[Command]) -> bool:
    first_always_runs = len(run) == 1 or run[0].joiner in ("", ";", "&&", patterns[0].joiner)
    return first_always_runs and [each.joiner for each in patterns[1:]] == [each.joiner for each in run[1:]]


def _covers(pattern: Command, command: Command) -> bool:
    has_same_texts = (pattern.input_text, pattern.outer_texts) == (command.input_text, command.outer_texts)
    if pattern.text == command.text and has_same_texts and pattern.reads == command.reads:
        return True
    if command.problem or not (pattern.words or pattern.assignments):
        return False
    takes_more = _takes_more(pattern, command)
    words = pattern.words[:-1] if takes_more else pattern.words
    given = command.words[: len(words)] if takes_more else command.words
    if len(words) != len(given) or not all(_word_fits(pattern, command, index) for index in range(len(words))):
        return False
    if not takes_more and not (has_same_texts and _all_fit(pattern.reads, command.reads, command)):
        return False
    return (
        _assignments_fit(pattern, command, takes_more=takes_more)
        and _all_fit(pattern.writes, command.writes, command)
        and (pattern.overwrites or not command.overwrites)
        and effects_of(command) <= effects_of(pattern)
    )


def _takes_more(pattern: Command, command: Command) -> bool:
    """Whether the glob's last word stands for all the remaining arguments, as in `ls *` and `git status*`."""
    index = len(pattern.words) - 1
    if index < 0:
        return False
    last = pattern.words[index]
    if not last.source.strip(ANY_TEXT):
        return True
    stem = _STEM.fullmatch(last.source)
    if not stem or index >= len(command.words) or not command.words[index].is_known:
        return False
    if _is_program(pattern, index):
        return _is_version_of(stem[1], command.words[index].text)
    return command.words[index].text == stem[1] and (stem[1].startswith("-") or not _names_a_target(pattern, index))


def _word_fits(pattern: Command, command: Command, index: int) -> bool:
    wanted, word = pattern.words[index], command.words[index]
    if has_wildcard(wanted.text) and _is_program(pattern, index) and "/" not in wanted.text:
        stem = _STEM.fullmatch(wanted.text)
        if not (_is_version_of(stem[1], word.text) if stem else _PROGRAM_NAME.fullmatch(word.text)):
            return False
    if word.text.count(":") > wanted.text.count(":") and _colon_changes_target(pattern, index):
        return False  # `git push origin fix-1:main` writes to main.
    # A wildcard that the shell expands to several files would shift the words after it.
    may_shift = ANY_NAME in word.shape and index < len(pattern.words) - 1 and "://" not in word.text
    return wanted.source == word.source or (not may_shift and _fits(wanted, word, command))


def _fits(wanted: Word, word: Word, command: Command) -> bool:
    if not has_wildcard(wanted.text):
        return (wanted.text, wanted.shape) == (word.text, word.shape)
    if wanted.text == ANY_TEXT and wanted.source != wanted.text:  # A quoted star is any one argument.
        return not word.may_split and ANY_NAME not in word.shape
    if word.has_variable or re.search(rf"(^|/)\.{ANY_NAME}", word.shape):  # `.*` can be `..`.
        return False
    pattern, text = wanted.text, word.text
    option = re.match(r"[\w-]+=", pattern)
    if option and text.startswith(option[0]):
        pattern, text = pattern[option.end() :], text[option.end() :]
    elif pattern.startswith("/") and command.is_folder_certain and not text.startswith(("/", "-", "~")):
        text = f"{command.folder.rstrip('/')}/{text.removeprefix('./')}"
    return globs.covers(to_glob(pattern), text)


def _all_fit(wanted: Sequence[Word], words: Sequence[Word], command: Command) -> bool:
    return all(any(_fits(each, word, command) for each in wanted) for word in words)


def _assignments_fit(pattern: Command, command: Command, *, takes_more: bool) -> bool:
    """Those that the glob has are required, since it may be `DRY_RUN=1 deploy`."""
    wanted = {variable_name(word): word for word in pattern.assignments}
    given = [(variable_name(word), word) for word in command.assignments]
    return wanted.keys() <= dict(given).keys() and all(
        _fits(wanted[name], word, command) if name in wanted else takes_more and not changes_what_runs(word)
        for name, word in given
    )


def _is_program(pattern: Command, index: int) -> bool:
    return index == 0 or any(
        inner.words and inner.words[0] is pattern.words[index] for inner in pattern.with_inner() if inner is not pattern
    )


def _is_version_of(program: str, name: str) -> bool:
    """`python*` covers `python3.12`, but `ls*` does not cover `lsof`."""
    return name.startswith(program) and not name[len(program) :].strip("0123456789.")


def _names_a_target(pattern: Command, index: int) -> bool:
    return any(_ACTS_ON_ARGUMENTS.fullmatch(word.text.rpartition("/")[2]) for word in pattern.words[:index])


def _colon_changes_target(pattern: Command, index: int) -> bool:
    """After a slash, a colon is part of a file's name, except in a git refspec."""
    before = {word.text.rpartition("/")[2] for word in pattern.words[:index]}
    is_refspec = "git" in before and not before.isdisjoint(("push", "fetch", "pull"))
    return is_refspec or (_names_a_target(pattern, index) and "/" not in pattern.words[index].text)
