"""Rules as YAML. Values are read as the text that was typed, so `no` and `1.10` stay what they look like."""

import re
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Any

import yaml

from dashboard.actions.errors import Invalid
from dashboard.actions.rules import Draft
from dashboard.store.models import Rule
from dashboard.trace.fields import Json, label, moment
from dashboard.trace.text.files import NotText, text_of_file

MAX_FILE_BYTES = 16_000_000
_MAX_VALUES = 50_000
_MAX_DEPTH = 10

_KEYS = [*(each.name for each in fields(Draft)), "is_on"]
_REQUIRED = ("name", "action", "tool")
_EXAMPLE_LINES = {"input": "command: ls *", "metadata": "team: payments"}
_NULLS = ("", "~", "null", "Null", "NULL")
_CURLY_QUOTES = ("“", "”", "„", "‘", "’")
_QUOTE_IT = "Put a value in single quotes if it starts with a sign such as *, or holds a colon and a space."


@dataclass(frozen=True)
class Entry:
    """A rule in a file."""

    draft: Draft
    is_on: bool
    line: int = 0


def as_written(draft: Draft, is_on: bool) -> Json:
    """The keys and values that a file has for this rule. Defaults are left out."""
    values = asdict(draft) | {"expires_at": draft.expires_at and draft.expires_at.isoformat()}
    defaults = asdict(Draft())
    return {key: value for key, value in values.items() if value != defaults[key]} | ({} if is_on else {"is_on": False})


def dump(rules: Iterable[Rule]) -> bytes:
    document = {"rules": [as_written(Draft.of(rule), rule.is_on) for rule in rules]}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize, encoding="utf-8")


def load(content: bytes) -> list[Entry]:
    """Raises `Invalid`, with the line and the cause."""
    if len(content) > MAX_FILE_BYTES:
        raise Invalid(f"The file is larger than {MAX_FILE_BYTES:,} bytes.")
    try:
        root = _parse(text_of_file(content))
    except NotText as error:
        raise Invalid(str(error)) from None
    if root is None:
        raise Invalid('The file is empty. To remove every rule, write "rules: []".')
    listed = _mapping(root, 'The file must start with "rules:".', ["rules"]).get("rules", root)
    if not isinstance(listed, yaml.SequenceNode):
        raise _refusal(listed, 'Under "rules:", start each rule with "- ". To remove every rule, write "rules: []".')
    return [_entry(node) for node in listed.value]


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        # Only double quotes keep every kind of line break.
        needs_quotes = not value.isprintable() or value.startswith(_CURLY_QUOTES)
        return super().represent_scalar(tag, value, '"' if needs_quotes else style)


class _Loader(yaml.BaseLoader):
    """Refuses aliases, anchors and tags, each of which would take the start off an unquoted glob."""

    _values = _depth = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        self._values += 1
        if event.anchor or event.tag:
            raise _refusal(event, f"Aliases (*), anchors (&) and tags (!) are not supported. {_QUOTE_IT}")
        if self._values > _MAX_VALUES or self._depth > _MAX_DEPTH:
            raise _refusal(event, f"The file has more than {_MAX_VALUES:,} values or {_MAX_DEPTH} levels.")
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def _parse(text: str) -> yaml.Node | None:
    try:
        loader = _Loader(text)
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Invalid(f"Line {line}: Remove the control character U+{error.character:04X}.") from None
    try:
        return loader.get_single_node()
    except (ValueError, OverflowError):
        raise Invalid(f"Line {loader.line + 1}: This escape names no character.") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or loader.get_mark()
        if text[mark.index : mark.index + 1] == "\t":
            raise Invalid(f"Line {mark.line + 1}: YAML takes no tab here. Use spaces.") from None
        start = error.context_mark
        since = f" from line {start.line + 1}" if start and start.line != mark.line else ""
        cause = f"{error.context}{since}, {error.problem}" if error.context else error.problem
        raise Invalid(f"Line {mark.line + 1}: Not YAML: {cause}. Check the indentation. {_QUOTE_IT}") from None


def _entry(node: yaml.Node) -> Entry:
    given = _mapping(node, 'A rule is lines such as "name: Tests".', _KEYS)
    if missing := [key for key in _REQUIRED if key not in given]:
        raise _refusal(node, f'The rule has no "{missing[0]}".')
    values: dict[str, Any] = {}
    for key, value in given.items():
        if key in _EXAMPLE_LINES:
            conditions = _mapping(value, f'Under "{key}:", indent lines such as "{_EXAMPLE_LINES[key]}".')
            values[key] = {name: _glob(name, glob) for name, glob in conditions.items()}
        elif key == "is_on":
            values[key] = yaml.SafeLoader.bool_values.get(_text(key, value).lower())
            if values[key] is None:
                raise _refusal(value, '"is_on" must be true or false.')
        elif key not in _REQUIRED and _is_unquoted(value) and value.value in _NULLS:
            continue
        elif key == "approvals":
            if not re.fullmatch("[0-9]{1,9}", _text(key, value)):
                raise _refusal(value, '"approvals" must be a whole number, such as 2.')
            values[key] = int(value.value)
        elif key == "expires_at":
            values[key] = moment(_text(key, value))
            if values[key] is None:
                raise _refusal(value, '"expires_at" must be a time such as 2030-01-31T17:00:00Z.')
        else:
            values[key] = _text(key, value) if key in ("name", "reason") else _glob(key, value)
    is_on = values.pop("is_on", True)
    return Entry(Draft(**values), is_on, node.start_mark.line + 1)


def _mapping(node: yaml.Node, otherwise: str, keys: list[str] | None = None) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise _refusal(node, otherwise)
    found: dict[str, yaml.Node] = {}
    for key, value in node.value:
        name = _text("key", key)
        if name in found:
            raise _refusal(key, f"{label(name)!r} is given twice.")
        if keys and name not in keys:
            raise _refusal(
                key, f"The key {label(name)!r} is unknown here. Check its indentation, or use: {', '.join(keys)}."
            )
        found[name] = value
    return found


def _glob(key: str, node: yaml.Node) -> str:
    text = _text(key, node)
    if _is_unquoted(node) and not text:
        raise _refusal(node, f"{label(key)!r} has no value.")
    if _is_unquoted(node) and text.startswith(_CURLY_QUOTES):
        raise _refusal(node, "Curly quotes would become part of the value. Use straight ones.")
    return text


def _text(key: str, node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _refusal(node, f"{label(key)!r} must be one text, not a list or a mapping. {_QUOTE_IT}")
    return node.value


def _is_unquoted(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style


def _refusal(place: Any, cause: str) -> Invalid:
    """`place` is a YAML node or event."""
    return Invalid(f"Line {place.start_mark.line + 1}: {cause}")
