from django import template

from dashboard.rules.judging import as_text
from dashboard.store.models import Rule, ToolRequest
from dashboard.trace.fields import mapping

MAX_SUMMARY_LENGTH = 160

register = template.Library()


@register.filter
def conditions(rule: Rule) -> list[tuple[str, str]]:
    """In a template, `rule.input.items` would find a field named `items` first."""
    return list(rule.input.items())


@register.filter
def call_summary(request: ToolRequest) -> str:
    """The tool's name and the start of its input, on one line."""
    values = (as_text(value)[:MAX_SUMMARY_LENGTH] for value in mapping(request.input).values())
    line = " ".join([request.tool_name, *values])
    return line if len(line) <= MAX_SUMMARY_LENGTH else f"{line[:MAX_SUMMARY_LENGTH]}…"
