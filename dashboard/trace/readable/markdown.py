r"""Markdown as people and agents write it in a chat, where paths, globs and arithmetic often have no backticks.

Unlike in CommonMark, `*`, `_` and `~~` are marks only at the edges of words, and backslashes and entities stay as
written: `pkg/__init__.py`, `src/**/*.ts`, `2*3*4` and `\\nas\share` keep every character.
"""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_inline import StateInline, emphasis, strikethrough
from markdown_it.rules_inline.state_inline import Delimiter
from markdown_it.token import Token

from dashboard.trace.fields import storable

MAX_MARKDOWN_SIZE = 100_000
MAX_TOKENS_PER_CHARACTER = 4

_MAX_LOOK_BACK = 40
_SCHEMES = ("https://", "http://", "mailto:")
# Text that holds no mark. A backslash stays, and keeps the next character from being one.
_PLAIN_RUN = re.compile(
    r"(?>(?<!\w)__[^\W_]\w{0,80}__(?!\w)|[^\n*<\[\\\]_`~]++|(?<=[A-Za-z0-9])_++(?=[A-Za-z0-9])|\\[*_~\[\\]?)++"
)
_LINK_LABEL = re.compile(r"\[(?>[^\[\]]|\[[^\[\]]{0,200}+\]){0,1000}+\]\(")
_LINE_BREAK = re.compile(r"\r\n?|\n")
# Each begins with plain characters, which `re` finds ten times as fast as it tries alternatives.
_INLINE_MARK = re.compile(r"[*`~<\[|\r_](?<![^\W_]_)")
_MARK_AT_LINE_BREAK = re.compile(r"\n(?:(?<=\s\n)|[\s#>+=-]|\d+[.)])")

_WORD_START = r"(?:(?<![!-~])|(?<=[(\[*_~])|(?<=\*\*/)(?=\*\*\w))"
_OPENER = re.compile(
    rf"""
      {_WORD_START} (?:\*(?![*./_,;)\]}}?-]|args\b(?!\*)) | _(?![_./,;)\]]))  # not *.py or count(*)
    | (?:{_WORD_START}|(?<=["':-])) (?:
          (?:\*\*++|__++|~~)(?![/,;)\]]|kwargs(?!\*))
        | \*\*(?=/[^*\n]{{0,200}}[^*/\s]\*\*(?![\w/]))               # **/etc/hosts**, but not **/build/**
    )""",
    re.VERBOSE,
)
_CLOSER = re.compile(
    r"""
      (?<![/(\[]) (?:\*(?!\*)|_++(?!\*++[.\w])) (?![A-Za-z0-9(]|[./_-][\w*])      # not build/*, test_*.py or a*(b)
    | (?<!/) (?:\*\*++|~~) (?![0-9(])                                # not 2**8
    | \*\*(?![\w/.*]|[^*\n]{0,200}[^*/\s]\*\*(?!\w))                 # **src/**, unless the bold text ends later
    """,
    re.VERBOSE,
)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(_SCHEMES)


def _plain_run(state: StateInline, silent: bool) -> bool:
    if run := _PLAIN_RUN.match(state.src, state.pos, state.posMax):
        if not silent:
            state.pending += run[0]
        state.pos = run.end()
    return bool(run)


def _plain_bracket(state: StateInline, silent: bool) -> bool:
    """The link rule takes seconds over thousands of brackets that never close."""
    if state.src[state.pos] != "[" or _LINK_LABEL.match(state.src, state.pos):
        return False
    if not silent:
        state.pending += "["
    state.pos += 1
    return True


def _marks_at_word_edges(state: StateInline, silent: bool) -> bool:
    start, known = state.pos, len(state.delimiters)
    if not (emphasis.tokenize(state, silent) or strikethrough.tokenize(state, silent)):
        return False
    opens, closes = bool(_OPENER.match(state.src, start)), bool(_CLOSER.match(state.src, start))
    closes = closes and _has_partner(state.delimiters[max(known - _MAX_LOOK_BACK, 0) : known], state.pos - start)
    for delimiter in state.delimiters[known:]:
        delimiter.open &= opens
        delimiter.close &= closes
    return True


def _has_partner(earlier: list[Delimiter], length: int) -> bool:
    """One star never pairs with two, as in `**rm tmp* now**`, nor across a star that is text, as in `*p, *.log*`."""
    alike = [each for each in earlier if {each.length or 2, length} != {1, 2}]
    return any(each.open for each in (alike[-1:] if length == 1 else alike))


def _new_parser(*disabled: str) -> MarkdownIt:
    # A link definition is not rendered, so with `reference` on it could hide text.
    made = _Parser("js-default", {"breaks": True}).disable(["image", "reference", "escape", "entity", *disabled])
    made.inline.ruler.at("text", _plain_run)
    made.inline.ruler.before("strikethrough", "marks_at_word_edges", _marks_at_word_edges)
    made.inline.ruler.before("link", "plain_bracket", _plain_bracket)
    return made


parser = _new_parser()
_parser_without_tables = _new_parser("table")


def may_have_marks(text: str) -> bool:
    """If not, it is one paragraph that keeps every character, and needs no parsing."""
    return bool(_INLINE_MARK.search(text) or _MARK_AT_LINE_BREAK.search(f"\n{text}\n"))


def parse(text: str) -> list[Token] | None:
    """None if the text is to be shown as it is."""
    if len(text) > MAX_MARKDOWN_SIZE:
        return None
    tokens = parser.parse(storable(text))
    if _drops_cells(text, tokens):
        tokens = _parser_without_tables.parse(storable(text))
    # A table's short rows are padded to its widest.
    return tokens if len(tokens) <= MAX_TOKENS_PER_CHARACTER * len(text) else None


def _drops_cells(text: str, tokens: list[Token]) -> bool:
    """A table leaves out the cells past its header's last, such as the end of `ls | wc`."""
    rows = [
        (token.map[0], tokens[index - 1].type)
        for index, token in enumerate(tokens)
        if token.type == "tr_open" and token.map
    ]
    lines, columns = _LINE_BREAK.split(text) if rows else [], 0
    for line, parent in rows:
        cells = len(escapedSplit(lines[line].lstrip("> \t").rstrip().removeprefix("|").removesuffix("|")))
        if parent == "thead_open":
            columns = cells
        elif cells > columns:
            return True
    return False


def walk(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from walk(token.children or [])


def message_text(text: str, *, with_addresses: bool = False) -> str:
    """A message without Markdown's marks, with a line for each paragraph, item or cell.

    `with_addresses` adds the links' addresses at the end; the page shows them only as tooltips.
    """
    if not may_have_marks(text) or (tokens := parse(text)) is None:
        return text
    pieces, addresses = [], []
    for token in walk(tokens):
        if token.type in ("text", "code_inline"):
            pieces.append(token.content)
        elif token.type in ("fence", "code_block"):
            pieces += ["\n", token.content.removesuffix("\n")]
        elif token.type in ("inline", "softbreak", "hardbreak"):
            pieces.append("\n")
        elif token.type == "link_open" and with_addresses:
            addresses.append(f"\n{token.attrs['href']}")
    return "".join(pieces + addresses).removeprefix("\n")
