"""Programs that run other commands, such as `sudo`, `xargs` and `sh -c`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dashboard.rules.shell.commands import Command
from dashboard.rules.shell.words import Unreadable, Word
from dashboard.rules.wildcards import ANY_TEXT, has_wildcard


@dataclass(frozen=True)
class _Syntax:
    flags: str = ""
    """Options that stand alone, as a regular expression. With any other option, the command cannot be found."""
    valued: str = ""
    """Options that take a value."""
    operands: int = 0
    """Words between the options and the command."""


_WRAPPERS = {
    "builtin": _Syntax(),
    "command": _Syntax("-p"),
    "doas": _Syntax("-n", "-u"),
    "env": _Syntax("-i|-|--ignore-environment", "-u|--unset"),
    "exec": _Syntax(),
    "nice": _Syntax("-[0-9]+", "-n|--adjustment"),
    "nohup": _Syntax(),
    "setsid": _Syntax("-[fw]+"),
    "stdbuf": _Syntax("", "-[ioe]"),
    "sudo": _Syntax("-[EHnbkS]+", "-[ug]|--user|--group"),
    "time": _Syntax("-[pv]"),
    "timeout": _Syntax("--foreground|--preserve-status|-v", "-[sk]|--signal|--kill-after", operands=1),
    "xargs": _Syntax("-[0rt]+|--null|--no-run-if-empty", "-[nPIdL]|--max-args|--max-procs"),
}
_SHELLS = ("sh", "bash", "dash", "ash", "ksh", "zsh")
_SHELL_SYNTAX = _Syntax("-[ceuxlnv]+", "-[ceuxlnv]*o")
_WATCH_SYNTAX = _Syntax("-[bcdegt]+", "-n|--interval")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
# These change what a name runs, keep code for later, or evaluate their arguments as code.
_UNREADABLE = frozenset(("alias", "bind", "compgen", "complete", "coproc", "enable", "fc", "hash", "let", "mapfile"))
_UNREADABLE |= {"readarray", "shopt", "trap", "select", "function", "case", "if", "while", "until", "{", "!"}
_UNREADABLE |= {"then", "elif", "else", "do"}


def run_by(command: Command) -> Iterator[Command | str]:
    """The commands, or the scripts, that this command's program is told to run."""
    program, arguments = command.program, command.arguments
    if command.words and not command.words[0].is_known:
        raise Unreadable("Its program is known only when it runs.")
    if program in _UNREADABLE:
        raise Unreadable(f"Rules cannot tell what `{program}` leads to.")
    if program == "find":
        yield from _run_by_find(command)
    elif program == "eval":
        yield " ".join(map(_known, arguments))
    elif program == "watch":
        yield " ".join(map(_known, _split_options(program, _WATCH_SYNTAX, arguments)[1]))
    elif program in _SHELLS:
        options, rest = _split_options(program, _SHELL_SYNTAX, arguments)
        if any(re.fullmatch(r"-\w*c\w*", option) for option, _ in options) and rest:
            yield _known(rest[0])
        else:
            _check_script_file(rest)
    elif program in ("source", "."):
        _check_script_file(arguments)
    elif program in _WRAPPERS and not (program == "command" and arguments and arguments[0].text in ("-v", "-V")):
        yield from _run_by_wrapper(command)


def _run_by_wrapper(command: Command) -> Iterator[Command]:
    syntax = _WRAPPERS[command.program]
    options, rest = _split_options(command.program, syntax, command.arguments)
    for operand in rest[: syntax.operands]:
        _known(operand)
    words, assignments = list(rest[syntax.operands :]), []
    while command.program in ("env", "sudo", "time") and words and "=" in words[0].shape and not words[0].may_split:
        assignments.append(words.pop(0))
    if not words and not assignments:
        return
    inner = _part_of(command, words, assignments)
    if command.program == "xargs":
        placeholders = [value for option, value in options if option == "-I"]
        inner.words = _with_unknown(words, placeholders)
        # These options cancel `-I`, so that the input is appended after all.
        if not placeholders or any(option in ("-L", "-n", "--max-args") for option, _ in options):
            inner.words.append(Word.unknown("…"))
    yield inner


def _run_by_find(command: Command) -> Iterator[Command]:
    words: list[Word] | None = None
    for word in command.arguments:
        if words is None:
            words = [] if word.text in _FIND_ACTIONS else None
        elif word.text == ";" or (word.text == "+" and words and words[-1].text == "{}"):
            inner = _part_of(command, words)
            inner.words, words = _with_unknown(words, ["{}"]), None
            yield inner
        else:
            _known(word)  # It could be the `;`.
            words.append(word)
    if words:
        yield _part_of(command, words)


def _split_options(
    program: str, syntax: _Syntax, words: Sequence[Word]
) -> tuple[list[tuple[str, str]], Sequence[Word]]:
    """Returns the leading options with their values, and the words after them."""
    options = []
    takes_attached_value = syntax.valued and program not in _SHELLS  # To a shell, `-oc` is `-o` and `-c`.
    while words and words[0].shape.startswith(("-", "+")):
        option, words = _known(words[0]), words[1:]
        if option == "--":
            break
        if re.fullmatch(syntax.flags, option):
            options.append((option, ""))
        elif re.fullmatch(syntax.valued, option) and words:
            options.append((option, _known(words[0])))
            words = words[1:]
        elif takes_attached_value and (attached := re.fullmatch(f"({syntax.valued})=?(.+)", option)):
            options.append((attached[1], attached[2]))
        else:
            raise Unreadable(f"Rules cannot tell what `{program} {option}` runs.")
    return options, words


def _check_script_file(words: Sequence[Word]) -> None:
    if not words or re.search(r"(^|/)(dev|proc|fd)/|(^|/)stdin$|^-", _known(words[0])):
        raise Unreadable("It runs a script from its input, which rules cannot see.")


def _known(word: Word) -> str:
    is_home_path = word.text.startswith("~") and not word.has_variable and not has_wildcard(word.shape[2:])
    if not (word.is_known or is_home_path):
        raise Unreadable("What it runs is known only when it runs.")
    return word.text


def _with_unknown(words: Sequence[Word], placeholders: Sequence[str]) -> list[Word]:
    return [
        replace(word, shape=ANY_TEXT, has_variable=True) if any(each in word.text for each in placeholders) else word
        for word in words
    ]


def _part_of(wrapper: Command, words: list[Word], assignments: Sequence[Word] = ()) -> Command:
    text = " ".join(word.source for word in (*assignments, *words))
    return Command(wrapper.start, wrapper.end, text, words=words, assignments=list(assignments))
