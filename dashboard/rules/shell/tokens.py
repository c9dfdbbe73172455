"""Flattens tree-sitter's parse of a script into operators, redirects, words and heredocs, in the order of the text.

The grammar is made for editors, and is more lenient than bash. So the text between tokens is checked here, and
whatever the two might read differently is unreadable.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from dashboard.rules.shell.words import Unreadable

MAX_TOKENS = 2_000

NOT_PARSED = "It does not parse as a shell script."

_CONTAINERS = frozenset(
    """program list pipeline redirected_statement command command_name negated_command subshell compound_statement
    if_statement elif_clause else_clause while_statement for_statement do_group declaration_command unset_command
    variable_assignments file_redirect herestring_redirect heredoc_redirect test_command unary_expression
    binary_expression""".split()  # noqa: SIM905 - a list would take a line for each
)
_TESTS = ("test_command", "unary_expression", "binary_expression")
_UNSUPPORTED = {
    "function_definition": "It defines a function, which later calls can run under any name.",
    "case_statement": "Rules cannot judge a case statement.",
    "c_style_for_statement": "Rules cannot judge shell arithmetic.",
}
_OPERATORS = frozenset(("&&", "||", ";", "&", "|", "|&", "(", ")"))
_KEYWORDS = frozenset(("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!"))
_REDIRECTS = frozenset((">", ">>", ">|", "&>", "&>>", ">&", ">&-", "<", "<&", "<&-", "<<", "<<-", "<<<"))
_HARMLESS_REDIRECT = r" 2>(?:&1|/dev/null)(?![^ |&])"
_BLANKS = re.compile(rf"(?>{_HARMLESS_REDIRECT}|[ \t\n]|\\\n)*+")
_REDIRECT_AFTER_HEREDOC = re.compile(rf"""(<<-? ?['"]?\w+['"]?)({_HARMLESS_REDIRECT})(?= *[|&])""")
_QUOTED_HEREDOC = re.compile(
    r"""(?P<head><<(?P<dash>-)? ?['"](?P<name>\w+)['"][^\n]*+)(?P<body>.*?)"""
    r"(?:(?P<end>\n(?(dash)\t*)(?P=name)$)|\Z)",
    re.DOTALL | re.MULTILINE,
)


class Kind(Enum):
    WORD = auto()
    OPERATOR = auto()
    KEYWORD = auto()
    DESCRIPTOR = auto()
    REDIRECT = auto()
    HEREDOC = auto()
    COMMENT = auto()
    UNSUPPORTED = auto()


@dataclass(frozen=True)
class Token:
    kind: Kind
    start: int
    end: int
    gap: str
    """The blanks before it, without line continuations."""
    problem: str = ""


def parse_tree(script: str) -> Node:
    root = Parser(_language()).parse(_for_grammar(script).encode()).root_node
    if root.has_error or "\0" in script:
        raise Unreadable(NOT_PARSED)
    return root


def _for_grammar(script: str) -> str:
    """Masks what the grammar gets wrong, keeping every offset. Words and heredocs are then read from the script."""
    # Each character must be one byte, and the grammar drops the `-` of `python - <<END`.
    script = re.sub(r"[^\0-\x7f]|(?<=\s)-(?=\s)", ".", script)
    # It fails on `<<END 2>&1 | tail`.
    script = _REDIRECT_AFTER_HEREDOC.sub(lambda found: found[1] + " " * len(found[2]), script)
    # It ends `<<'EOF'` at a line such as `EOFError`.
    return _QUOTED_HEREDOC.sub(_mask_body, script)


def _mask_body(heredoc: re.Match[str]) -> str:
    return heredoc["head"] + re.sub(".", ".", heredoc["body"]) + heredoc["end"] if heredoc["end"] else heredoc[0]


def tokens_of(script: str, nodes: Sequence[Node], start: int, end: int) -> list[Token]:
    """The tokens of the nodes, which must account for all the text from `start` to `end`."""
    tokens: list[Token] = []
    for kind, node in _leaves(nodes):
        # A heredoc's node leaves out its body's indentation.
        token_start = script.find("\n", start) + 1 if kind is Kind.HEREDOC else node.start_byte
        gap = _gap(script, start, token_start)
        if kind is Kind.WORD and tokens and tokens[-1].kind is Kind.WORD and not gap:
            first = tokens.pop()
            token_start, gap = first.start, first.gap
        start = node.end_byte
        tokens.append(Token(kind, token_start, start, gap, _UNSUPPORTED.get(node.type, "")))
        if len(tokens) > MAX_TOKENS:
            raise Unreadable(f"It has more than {MAX_TOKENS:,} words.")
    _gap(script, start, end)
    return tokens


def _gap(script: str, start: int, end: int) -> str:
    if start > end or not _BLANKS.fullmatch(script, start, end):
        raise Unreadable(NOT_PARSED)
    return script[start:end].replace("\\\n", "")


def _leaves(nodes: Sequence[Node]) -> Iterator[tuple[Kind, Node]]:
    pending = [(node, "") for node in reversed(nodes)]
    while pending:
        node, parent = pending.pop()
        if node.type in _CONTAINERS:
            pending += [(child, node.type) for child in reversed(node.children)]
        elif node.type != "heredoc_body":
            yield _kind(node.type, parent), node


def _kind(name: str, parent: str) -> Kind:
    if name in _UNSUPPORTED:
        return Kind.UNSUPPORTED
    if parent in _TESTS:
        return Kind.WORD
    for kind, names in ((Kind.OPERATOR, _OPERATORS), (Kind.KEYWORD, _KEYWORDS), (Kind.REDIRECT, _REDIRECTS)):
        if name in names:
            return kind
    return {"heredoc_end": Kind.HEREDOC, "comment": Kind.COMMENT, "file_descriptor": Kind.DESCRIPTOR}.get(
        name, Kind.WORD
    )


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())
