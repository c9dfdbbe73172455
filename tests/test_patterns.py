"""Before 3.11.5, as in Debian 12, `re` keeps part of a failed repetition of `(?:…)*+`. It gets `(?>…)*+` right."""

import ast
import re
from contextlib import suppress
from pathlib import Path
from re import _constants, _parser

import pytest

import dashboard

ONE_CHARACTER = (_constants.LITERAL, _constants.NOT_LITERAL, _constants.IN, _constants.ANY)


def strings(node):
    """What an f-string fills in may be a group."""
    if isinstance(node, ast.JoinedStr):
        yield node.lineno, "".join(each.value if isinstance(each, ast.Constant) else "(?:xy)" for each in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.lineno, node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings(child)


def repeats_a_plain_group(node):
    if not isinstance(node, _parser.SubPattern | list | tuple) or not len(node):
        return False
    if node[0] is _constants.POSSESSIVE_REPEAT:
        (first, _), *rest = node[1][2]
        if rest or first not in (*ONE_CHARACTER, _constants.ATOMIC_GROUP):
            return True
    return any(map(repeats_a_plain_group, node))


def is_affected(text):
    with suppress(re.error):  # Not every string is a pattern.
        return bool(re.search(r"\)([*+?]|\{[\d,]+\})\+", text)) and repeats_a_plain_group(_parser.parse(text))
    return False


@pytest.mark.parametrize(("pattern", "verdict"), [("(a|(?:bc?d)*+)", True), ("(?>bc?d)*+", False), ("(?:a)++", False)])
def test_an_affected_pattern_is_recognised(pattern, verdict):
    assert is_affected(pattern) is verdict


def test_every_group_that_is_repeated_possessively_is_atomic():
    files = Path(dashboard.__file__).parent.rglob("*.py")
    found = [(file, *each) for file in files for each in strings(ast.parse(file.read_text()))]
    assert [f"{file}:{line}" for file, line, text in found if is_affected(text)] == []
