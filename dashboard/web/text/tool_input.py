"""A tool's input in the form that reads best: a command, a file, a diff. Every key and every character is shown."""

from dataclasses import replace
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from dashboard.trace.fields import mapping
from dashboard.web.text.diff import render_diff
from dashboard.web.text.escaping import Field, as_json, fields_of
from dashboard.web.text.highlight import highlight, language_of_file

_GIST_LENGTH = 200
_TELLING_KEYS = ("command", "pattern", "query", "url", "file_path", "path", "title")
_SIDES = ("old_string", "new_string")
_FILE_TEXTS = {"write": ("content",), "edit": _SIDES}


def display_input(tool: str, value: Any) -> SafeString:
    """The whole input as HTML."""
    return render_to_string("text/fields.html", {"fields": dress(tool, fields_of(value))})


def dress(tool: str, fields: list[Field]) -> list[Field]:
    """Gives richer forms to the fields of an input that have one."""
    texts = {field.name: field.text for field in fields if not field.is_json}
    language = language_of_file(texts.get("file_path"))
    if tool == "edit" and all(side in texts for side in _SIDES):
        old, new = (texts[side] for side in _SIDES)
        if diff := render_diff(old, new, language):
            change = Field(" → ".join(_SIDES), "", is_json=False, markup=diff, is_wide=True)
            return [*(field for field in fields if field.name not in _SIDES), change]

    def dressed(field: Field) -> Field:
        if tool == "bash" and field.name == "command" and not field.is_json:
            return replace(field, markup=highlight(field.text, "bash"))
        if field.name in _FILE_TEXTS.get(tool, ()) and not field.is_json:
            return replace(field, markup=highlight(field.text, language), is_wide=True)
        return field

    return sorted(map(dressed, fields), key=lambda field: field.is_wide)


def result_language(tool: str, value: Any) -> str:
    """The language of what a call with this input returns, or empty."""
    return language_of_file(mapping(value).get("file_path")) if tool == "read" else ""


def gist_of(value: Any) -> str:
    """The one part of an input that tells most."""
    named = mapping(value)
    texts = (text for text in (*map(named.get, _TELLING_KEYS), *named.values()) if isinstance(text, str))
    gist = next(texts, None) or (as_json(value) if value else "")
    return " ".join(gist[:_GIST_LENGTH].split())
