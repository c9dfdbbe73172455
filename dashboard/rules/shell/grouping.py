"""Groups a script's tokens by the command that they belong to."""

import re
from dataclasses import dataclass, field

from dashboard.rules.shell.tokens import NOT_PARSED, Kind, Token
from dashboard.rules.shell.words import Unreadable

HEREDOC_OPERATORS = ("<<", "<<-")

_SIGNS = (Kind.OPERATOR, Kind.REDIRECT)


@dataclass
class Group:
    joiner: str
    tokens: list[Token] = field(default_factory=list)
    heredoc: Token | None = None


def group_by_command(script: str, tokens: list[Token]) -> list[Group]:
    groups: list[Group] = []
    current: Group | None = None
    needs_heredoc: Group | None = None
    joiner = ""
    for previous, token in zip([None, *tokens], tokens, strict=False):
        _check_boundary(previous, token, script)
        text, starts_line = script[token.start : token.end], "\n" in token.gap
        if starts_line:
            current = None
        # A heredoc's body begins on the line after its operator, and nowhere else.
        if needs_heredoc and starts_line and token.kind is Kind.HEREDOC:
            needs_heredoc.heredoc, needs_heredoc = token, None
        elif (needs_heredoc and starts_line) or token.kind is Kind.HEREDOC:
            raise Unreadable(NOT_PARSED)
        elif token.kind in (Kind.OPERATOR, Kind.KEYWORD):
            if current and (token.kind is Kind.KEYWORD or text == "("):
                raise Unreadable(NOT_PARSED)
            current, joiner = None, joiner + text
        elif token.kind is not Kind.COMMENT:
            if current is None:
                current, joiner = Group(joiner or (";" if groups else "")), ""
                groups.append(current)
            current.tokens.append(token)
            if token.kind is Kind.REDIRECT and text in HEREDOC_OPERATORS:
                if needs_heredoc:
                    raise Unreadable(NOT_PARSED)
                needs_heredoc = current
    if needs_heredoc:
        raise Unreadable(NOT_PARSED)
    return groups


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
