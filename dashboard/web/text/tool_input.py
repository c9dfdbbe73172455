"""A tool's input in the form that reads best: a command, a file, a diff. Every key and every character is shown."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from dashboard.runtime.masks import without_places
from dashboard.trace.fields import main_text, mapping
from dashboard.web.text.diff import render_diff
from dashboard.web.text.escaping import Field, as_json, fields_of
from dashboard.web.text.highlight import Runs, highlight, highlight_marked, language_of_file

MAX_SUMMARY_LENGTH = 200
_EDIT_KEYS = ("old_string", "new_string")
_FILE_CONTENT_KEYS = {"write": ("content",), "edit": _EDIT_KEYS}


def display_input(tool: str, value: Any, *, marks: Mapping[str, Runs] | None = None) -> SafeString:
    """The whole input as HTML. `marks` has further CSS classes for the text of a field that holds a script."""
    fields = highlight_fields(tool, with_diff(tool, fields_of(value)), marks)
    return render_to_string("text/fields.html", {"fields": fields})


def with_diff(tool: str, fields: list[Field]) -> list[Field]:
    """Turns an edit's two texts into one diff. They must be whole, or it shows changes that were never made."""
    texts = _texts(fields)
    if tool == "edit" and all(side in texts for side in _EDIT_KEYS):
        old, new = (texts[side] for side in _EDIT_KEYS)
        if diff := render_diff(old, new, language_of_file(texts.get("file_path"))):
            change = Field(" → ".join(_EDIT_KEYS), "", is_json=False, markup=diff, is_wide=True)
            return [*(field for field in fields if field.name not in _EDIT_KEYS), change]
    return fields


def _texts(fields: list[Field]) -> dict[str | None, str]:
    return {field.name: field.text for field in fields if not field.is_json}


def highlight_fields(tool: str, fields: list[Field], marks: Mapping[str, Runs] | None = None) -> list[Field]:
    """Highlights commands and file contents."""
    language = language_of_file(_texts(fields).get("file_path"))

    def highlighted(field: Field) -> Field:
        if marks and field.name and field.name in marks:
            return replace(field, markup=highlight_marked(field.text, "bash", marks[field.name]))
        if tool == "bash" and field.name == "command" and not field.is_json:
            return replace(field, markup=highlight(field.text, "bash"))
        if field.name in _FILE_CONTENT_KEYS.get(tool, ()) and not field.is_json:
            return replace(field, markup=highlight(field.text, language), is_wide=True)
        return field

    return sorted(map(highlighted, fields), key=lambda field: field.is_wide)


def result_language(tool: str, value: Any) -> str:
    """The language of what a call with this input returns, or empty."""
    return language_of_file(mapping(value).get("file_path")) if tool == "read" else ""


def summarize_input(masked_input: Any) -> str:
    """One line for a list: the command, path or query, or else the first text in the input.

    The input must be masked, since a credential that is cut can no longer be found.
    """
    summary = without_places(main_text(masked_input) or (as_json(masked_input) if masked_input else ""))
    return " ".join(summary[:MAX_SUMMARY_LENGTH].split())
