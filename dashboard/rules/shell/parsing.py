"""Finds every command that a script can run."""

import re
from functools import lru_cache, partial

from dashboard.rules.shell import wrappers
from dashboard.rules.shell.commands import Command
from dashboard.rules.shell.tokens import NOT_PARSED, Kind, Token, parse_tree, tokens_of
from dashboard.rules.shell.words import Unreadable, Word, read_heredoc, read_word
from dashboard.rules.wildcards import has_wildcard

MAX_SCRIPT_LENGTH = 50_000
MAX_COMMANDS = 200
MAX_NESTING = 10

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\+?=|\[)", re.ASCII)
_SIGNS = (Kind.OPERATOR, Kind.REDIRECT)
_HARMLESS_OUTPUTS = ("/dev/null", "/dev/stdout", "/dev/stderr")


@lru_cache(maxsize=64)
def parse_script(script: str) -> tuple[Command, ...]:
    """The script's top-level commands. What cannot be read becomes a command with a `problem`."""
    if len(script) > MAX_SCRIPT_LENGTH:
        return (_unreadable(script, f"It is longer than {MAX_SCRIPT_LENGTH:,} characters."),)
    return (_unreadable(script, NOT_PARSED),) if has_wildcard(script) else parse_pattern(script)


def parse_pattern(script: str) -> tuple[Command, ...]:
    """As `parse_script`, for text that may hold a rule's wildcards."""
    try:
        commands = _parse(script, depth=0)
    except Unreadable as problem:
        return (_unreadable(script, str(problem)),)
    if sum(1 for command in commands for _ in command.with_inner()) > MAX_COMMANDS:
        return (_unreadable(script, f"It has more than {MAX_COMMANDS} commands."),)
    _follow_cd(commands, "", is_certain=False)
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
        commands: list[Command] = []
        current: Command | None = None
        heredoc: tuple[Command, str, Word] | None = None
        joiner = redirect = ""
        for previous, token in zip([None, *tokens], tokens, strict=False):
            text = self.script[token.start : token.end]
            _check_boundary(previous, token, self.script)
            if "\n" in token.gap:
                current = None
            ends_line = "\n" in token.gap and heredoc is not None
            if (token.kind is Kind.HEREDOC) != ends_line or (redirect and (token.kind is not Kind.WORD or not current)):
                raise Unreadable(NOT_PARSED)
            if token.kind is Kind.HEREDOC and heredoc:
                self._read_heredoc(*heredoc, token, depth)
                heredoc = None
            elif token.kind in (Kind.OPERATOR, Kind.KEYWORD):
                if current and (token.kind is Kind.KEYWORD or text == "("):
                    raise Unreadable(NOT_PARSED)
                current, joiner = None, joiner + text
            elif token.kind is not Kind.COMMENT:
                if current is None:
                    current = Command(token.start, token.end, joiner=joiner or (";" if commands else ""))
                    commands.append(current)
                    joiner = ""
                current.end, current.problem = token.end, current.problem or token.problem
                if token.kind is Kind.REDIRECT:
                    redirect = "" if text.endswith("&-") else text
                elif token.kind is Kind.WORD:
                    word = self._read_word(current, token, depth)
                    if redirect in ("<<", "<<-"):
                        if heredoc:
                            raise Unreadable(NOT_PARSED)
                        heredoc = current, redirect, word
                    else:
                        _add_word(current, word, redirect)
                    redirect = ""
        if heredoc or redirect:
            raise Unreadable(NOT_PARSED)
        for command in commands:
            command.text = self.script[command.start : command.end]
            _unwrap(command, depth)
        return commands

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


def _check_boundary(previous: Token | None, token: Token, script: str) -> None:
    """Raises where bash would split two tokens that touch differently from the grammar."""
    text = script[token.start : token.end]
    is_wrong = (token.kind is Kind.WORD and text.startswith("#")) or (
        token.kind is Kind.DESCRIPTOR and not re.match(r"[0-9]+[<>]", script[token.start : token.end + 1])
    )
    if previous and not token.gap:
        before = script[previous.start : previous.end]
        if previous.kind in _SIGNS and token.kind in _SIGNS:
            is_wrong |= ")" not in (before, text) and (before, text) not in ((";", "("), ("&&", "("), ("||", "("))
        elif token.kind is Kind.REDIRECT:  # Bash takes these for the redirect's descriptor.
            is_wrong |= previous.kind is Kind.WORD and bool(re.fullmatch(r"\{.*\}|[0-9]+", before))
        elif token.kind not in _SIGNS:
            is_wrong |= previous.kind not in _SIGNS or before.endswith("&-")
    if is_wrong:
        raise Unreadable(NOT_PARSED)


def _add_word(command: Command, word: Word, redirect: str) -> None:
    if redirect == "<<<":
        command.input_text = word.text
    elif redirect in (">&", "<&") and re.fullmatch(r"[0-9]+|-", word.source):
        return
    elif redirect:
        if not (word.is_known and word.text in _HARMLESS_OUTPUTS):
            (command.reads if redirect == "<" else command.writes).append(word)
            command.overwrites |= redirect not in ("<", ">>", "&>>")
    elif not command.words and (assignment := _ASSIGNMENT.match(word.source.replace("\\\n", ""))):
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
    for index, command in enumerate(commands):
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
