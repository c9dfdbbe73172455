from django import template

from dashboard.rules.judging import as_text
from dashboard.store.models import Rule, ToolRequest
from dashboard.trace.fields import mapping

_GIST_LENGTH = 160

register = template.Library()


@register.filter
def conditions(rule: Rule) -> list[tuple[str, str]]:
    """In a template, `rule.input.items` would find a field named `items` first."""
    return list(rule.input.items())


@register.filter
def gist(request: ToolRequest) -> str:
    """Enough of a call to know it by. Its own page shows all of it."""
    values = (as_text(value)[:_GIST_LENGTH] for value in mapping(request.input).values())
    line = " ".join([request.tool_name, *values])
    return line if len(line) <= _GIST_LENGTH else f"{line[:_GIST_LENGTH]}…"
