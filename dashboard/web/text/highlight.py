"""Colours code. The lexer only says where the colours change: what is shown always comes from the text itself."""

from bisect import bisect_left
from functools import cache
from itertools import groupby
from pathlib import PurePosixPath
from time import thread_time

from django.utils.safestring import SafeString
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType

from dashboard.web.text.escaping import reveal, reveal_coloured

Runs = list[tuple[int, str]]
"""Where each run of a text ends, and its CSS classes."""

MAX_HIGHLIGHTED_SIZE = 20_000
MAX_LINE_LENGTH = 1_000
MAX_STARTUP_SECONDS = 0.01
MAX_SECONDS_PER_CHARACTER = 10e-6

# Agents choose the text and the language, and Pygments has hundreds of lexers, some of which backtrack badly.
_ALIASES = {
    "bash": "sh shell zsh .bashrc .env",
    "css": "",
    "diff": "patch",
    "docker": "dockerfile",
    "go": "golang",
    "html": "htm vue",
    "ini": "cfg",
    "javascript": "js mjs cjs jsx",
    "json": "jsonl ipynb",
    "php": "",
    "python": "py pyi python3",
    "ruby": "rb gemfile",
    "rust": "rs",
    "sql": "",
    "toml": "",
    "typescript": "ts tsx",
    "xml": "svg",
    "yaml": "yml",
    "java": "c h cc cpp hpp c++",  # The C lexers take seconds over a run of blank lines, and this one is close.
    "kotlin": "kt",
    "swift": "",
    "make": "makefile mk",
}
_LANGUAGES = {word: language for language, others in _ALIASES.items() for word in (language, *others.split())}
_COLOURS = {
    Token.Comment: "t-comment",
    Token.Comment.Preproc: "t-keyword",
    Token.Keyword: "t-keyword",
    Token.Operator.Word: "t-keyword",
    Token.String: "t-string",
    Token.Number: "t-value",
    Token.Keyword.Constant: "t-value",
    Token.Name.Variable: "t-value",
    Token.Name.Attribute: "t-value",
    Token.Name.Builtin: "t-name",
    Token.Name.Class: "t-name",
    Token.Name.Decorator: "t-name",
    Token.Name.Function: "t-name",
    Token.Name.Tag: "t-name",
    Token.Generic.Subheading: "t-name",
    Token.Generic.Inserted: "t-string",
    Token.Generic.Deleted: "t-removed",
}


def language_named(word: str) -> str:
    """Empty if we do not highlight it."""
    return _LANGUAGES.get(word.lower(), "")


def language_of_file(path: object) -> str:
    if not isinstance(path, str):
        return ""
    file = PurePosixPath(path[-255:])
    return language_named(file.suffix[1:] or file.name)


def highlight(text: str, language: str) -> SafeString:
    """What `reveal` gives, in colour if that can be done quickly."""
    return reveal_coloured(text, runs) if (runs := colour_runs(text, language)) else reveal(text)


def highlight_marked(text: str, language: str, marks: Runs) -> SafeString:
    """As `highlight`, with the classes of `marks` as well as the colours."""
    layers = colour_runs(text, language), marks
    ends = sorted({end for runs in layers for end, _ in runs})
    return reveal_coloured(text, ((end, " ".join(_class_at(end, runs) for runs in layers).strip()) for end in ends))


def _class_at(end: int, runs: Runs) -> str:
    index = bisect_left(runs, (end, ""))
    return runs[index][1] if index < len(runs) else ""


def colour_runs(text: str, language: str) -> Runs:
    """Where each run of one colour ends, and its CSS class. They stop short if the text takes too long."""
    if not language or len(text) > MAX_HIGHLIGHTED_SIZE or max(map(len, text.split("\n"))) > MAX_LINE_LENGTH:
        return []
    lexer = _lexer(language)
    deadline = thread_time() + MAX_STARTUP_SECONDS + MAX_SECONDS_PER_CHARACTER * len(text)
    runs, end = [], 0
    # `get_tokens` would rewrite line ends. Many rules need the last line to have one.
    for _, token, value in lexer.get_tokens_unprocessed(text + "\n"):
        end += len(value)
        runs.append((end, _colour(token)))
        if thread_time() > deadline:
            break
    return [max(same) for _, same in groupby(runs, key=lambda run: run[1])]


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language)


@cache
def _colour(token: _TokenType) -> str:
    return next((_COLOURS[kind] for kind in reversed(token.split()) if kind in _COLOURS), "")
