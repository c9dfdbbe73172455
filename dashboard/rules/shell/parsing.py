"""Finds every command that a script can run."""

import re
from functools import lru_cache, partial

from dashboard.rules.shell import inheriting, wrappers
from dashboard.rules.shell.commands import Command, all_commands
from dashboard.rules.shell.grouping import HEREDOC_OPERATORS, Group, group_by_command
from dashboard.rules.shell.tokens import NOT_PARSED, Kind, Token, parse_tree, tokens_of
from dashboard.rules.shell.words import Unreadable, Word, read_heredoc, read_word
from dashboard.rules.wildcards import has_wildcard

MAX_SCRIPT_LENGTH = 50_000
MAX_COMMANDS = 200
MAX_NESTING = 10
MAX_GIVEN_LENGTH = 150_000
"""Of heredocs and piped text, counted for each command that may read it."""

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\+?=|\[)", re.ASCII)


def parse_script(script: str) -> tuple[Command, ...]:
    """The script's top-level commands. What cannot be read becomes a command with a `problem`."""
    if len(script) > MAX_SCRIPT_LENGTH:
        return (_unreadable(script, f"It is longer than {MAX_SCRIPT_LENGTH:,} characters."),)
    return _parse_short_script(script)


@lru_cache(maxsize=64)
def _parse_short_script(script: str) -> tuple[Command, ...]:
    return (_unreadable(script, NOT_PARSED),) if has_wildcard(script) else parse_pattern(script)


def parse_pattern(script: str) -> tuple[Command, ...]:
    """As `parse_script`, for text that may hold a rule's wildcards."""
    try:
        commands = _parse(script, depth=0)
    except Unreadable as problem:
        return (_unreadable(script, str(problem)),)
    every = all_commands(commands)
    if len(every) > MAX_COMMANDS:
        return (_unreadable(script, f"It has more than {MAX_COMMANDS} commands."),)
    if sum(len(text) for each in every for text in each.given_texts) > MAX_GIVEN_LENGTH:
        return (_unreadable(script, "It gives a long text to too many commands."),)
    _follow_cd(commands, "", is_certain=False)
    inheriting.pass_on_variables(commands)
    return tuple(commands)


def _unreadable(script: str, problem: str) -> Command:
    return Command(0, len(script), script, problem=problem)


def _parse(script: str, depth: int) -> list[Command]:
    reader = _Reader(script)
    return reader.commands(tokens_of(script, [reader.root], 0, len(script)), depth)


class _Reader:
    def __init__(self, script: str) -> None:
        self.script = script
        self.root = parse_tree(script)

    def commands(self, tokens: list[Token], depth: int) -> list[Command]:
        if depth > MAX_NESTING:
            raise Unreadable(f"Its commands are nested more than {MAX_NESTING} deep.")
        commands = [self._read_command(group, depth) for group in group_by_command(self.script, tokens)]
        inheriting.pass_on_input(commands)
        return commands

    def _read_command(self, group: Group, depth: int) -> Command:
        start, end = group.tokens[0].start, group.tokens[-1].end
        command = Command(start, end, self.script[start:end], group.joiner)
        tokens = iter(group.tokens)
        for token in tokens:
            text = self.script[token.start : token.end]
            command.problem = command.problem or token.problem
            if token.kind is Kind.WORD:
                _add_word(command, self._read_word(command, token, depth))
            elif token.kind is Kind.REDIRECT and not text.endswith("&-"):
                target = next(tokens, None)
                if target is None or target.kind is not Kind.WORD:
                    raise Unreadable(NOT_PARSED)
                word = self._read_word(command, target, depth)
                if group.heredoc and text in HEREDOC_OPERATORS:
                    self._read_heredoc(command, text, word, group.heredoc, depth)
                else:
                    _add_redirect(command, text, word)
        _unwrap(command, depth)
        return command

    def _read_word(self, command: Command, token: Token, depth: int) -> Word:
        try:
            return read_word(self.script, token.start, token.end, partial(self._read_substitution, command, depth))
        except Unreadable as problem:
            command.problem = str(problem)
            return Word.unknown(self.script[token.start : token.end])

    def _read_substitution(self, command: Command, depth: int, start: int) -> int:
        is_backtick = self.script[start] == "`"
        inner_start = start + (1 if is_backtick else 2)
        node = self.root.named_descendant_for_byte_range(start, inner_start)
        if not (node and node.type.endswith("_substitution") and node.children[0].end_byte == inner_start):
            raise Unreadable("It has a substitution that rules cannot judge.")
        inner_end = node.end_byte - 1
        # Within backticks, bash takes off backslashes and looks for the end before it reads any quotes.
        if is_backtick and re.search(r"[`\\#]", self.script[inner_start:inner_end]):
            raise Unreadable("It has a substitution that rules cannot judge.")
        tokens = tokens_of(self.script, node.children[1:-1], inner_start, inner_end)
        command.substituted += self.commands(tokens, depth + 1)
        return node.end_byte

    def _read_heredoc(self, command: Command, operator: str, delimiter: Word, token: Token, depth: int) -> None:
        whole = self.script[token.start : token.end]
        is_quoted = delimiter.source != delimiter.text
        lines = (whole if is_quoted else re.sub(r"\\(.)", _join_lines, whole, flags=re.DOTALL)).split("\n")
        *body, last = (line.lstrip("\t") if operator == "<<-" else line for line in lines)
        # The grammar also ends a heredoc at an indented delimiter, or at a line that only begins with it.
        ends_as_in_bash = last == delimiter.text and last not in body and self.script[token.end :][:1] in "\n"
        if depth and any(line.startswith(last) and ")" in line for line in body):
            ends_as_in_bash = False  # Within `$(…)`, bash ends it at such a line.
        if not (ends_as_in_bash and delimiter.is_known and "\n" not in delimiter.source):
            raise Unreadable(NOT_PARSED)
        command.input_text = "\n".join(body)
        if not is_quoted:
            try:
                read_heredoc(self.script, token.start, token.end, partial(self._read_substitution, command, depth))
            except Unreadable as problem:
                command.problem = str(problem)


def _join_lines(escape: re.Match[str]) -> str:
    return "" if escape[1] == "\n" else escape[0]


def _add_redirect(command: Command, operator: str, target: Word) -> None:
    is_descriptor = operator in (">&", "<&") and re.fullmatch(r"[0-9]+|-", target.source)
    if operator == "<<<":
        command.input_text = target.text
    # `/dev/stdout` is not harmless: after `1<file`, it opens that file for writing.
    elif not is_descriptor and target.shape != "/dev/null":
        (command.reads if operator == "<" else command.writes).append(target)
        command.overwrites |= operator not in ("<", ">>", "&>>")


def _add_word(command: Command, word: Word) -> None:
    if not command.words and (assignment := _ASSIGNMENT.match(word.source.replace("\\\n", ""))):
        command.assignments.append(word)
        if assignment[1] == "[":
            command.problem = "Rules cannot judge an array's index."
    else:
        command.words.append(word)


def _unwrap(command: Command, depth: int) -> None:
    try:
        if depth > MAX_NESTING:
            raise Unreadable(f"Its commands are nested more than {MAX_NESTING} deep.")
        for inner in wrappers.run_by(command):
            if isinstance(inner, Command):
                command.wrapped.append(inner)
                _unwrap(inner, depth + 1)
                continue
            for parsed in _parse(inner, depth + 1):
                command.wrapped.append(parsed)
                for each in parsed.with_inner():
                    each.start, each.end = command.start, command.end
    except Unreadable as problem:
        command.problem = command.problem or str(problem)


def _follow_cd(commands: list[Command], folder: str, *, is_certain: bool) -> None:
    """The folder is certain only in a chain of `&&`: after `;`, the `cd` may have failed."""
    after_cd = False
    outside_subshells: list[str] = []
    for index, command in enumerate(commands):
        for sign in command.joiner:
            if sign == "(":
                outside_subshells.append(folder)
            elif sign == ")" and outside_subshells:
                folder = outside_subshells.pop()
        if index:
            is_certain &= command.joiner == "&&" or (command.joiner == "|" and not after_cd)
        command.folder, command.is_folder_certain = folder, is_certain
        _follow_cd(command.substituted, folder, is_certain=is_certain)
        _follow_cd(command.wrapped, folder, is_certain=is_certain and command.program != "find")
        after_cd = any(each.program in ("cd", "pushd", "popd", "source", ".") for each in command.with_inner())
        if not after_cd:
            continue
        target = command.arguments[0] if command.program == "cd" and len(command.arguments) == 1 else None
        if target and target.is_known and not target.text.startswith("-"):
            folder = command.resolve(target.text)
            is_certain = (is_certain or target.text.startswith("/")) and command.joiner in ("", ";", "&&")
        else:
            folder, is_certain = "", False
