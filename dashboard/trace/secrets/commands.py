"""Tells which credentials in a tool's input could be a command in disguise. An approver must see those."""

import re
from collections.abc import Iterator
from typing import Any

from dashboard.trace.secrets.finding import Secret, find_secrets
from dashboard.trace.secrets.replacing import secrets_in
from dashboard.trace.secrets.shapes import PRIVATE_KEY, UNSHAPED_KINDS, is_random

MAX_LOOKBEHIND = 400

_SCRIPT_FIELDS = re.compile("command|cmd|script|code")
_SCRIPT_FILE = re.compile(r"(?:\.(?:ba|z)?sh|shrc|profile|Makefile)$")
_RUNS_TEXT = re.compile(
    r"\b(?:eval|exec|alias|trap|xargs|base32|base64|basenc|b64decode|atob|xxd|fromhex|openssl|uudecode)\b"
    r"|(?:^|[\s|;&(/])(?:(?:ba|da|k|z)?sh|source|\.)(?:\s|$)"
    r"|\|\s*+(?:sudo|env|python|perl|ruby|node|php)|\b(?:python[\d.]*+|perl|ruby|node|php)\s++(?:-[cer]?\s|<)|\$\{!"
)
_PASSES_WORDS_ON = re.compile(r"\$\(|`|\b(?:read|printenv)\b")
_EXPANSION = re.compile(r"(?i)(?P<header>(?:bearer|token|key:) )?\$\{?(?P<name>\w++)")
_NAME_BEFORE = re.compile(r"(?<!\w)(\w++)=[\"']?$")
_SEPARATOR = re.compile(r"[\n;&|(){}`!]")
_NOT_A_PROGRAM = re.compile(r"""(?>\s++|\w++=(?>"[^"]*+"|'[^']*+'|\S)*+|\d*+[<>]++\s*+\S++)*+""")
_WRAPPER = re.compile(
    r"(?:\S*/)?(?:sudo|doas|env|command|builtin|nohup|nice|time|timeout|watch|ssh|find|docker|kubectl|setsid|stdbuf"
    r"|busybox|if|then|elif|else|do|while|until)"
)
_AS_DATA = re.compile(r"""(?:\b(?:cat|tee)\b[^\n|]*<<[^\n|]*\n|(?:echo |printf |=)["'])-----BEGIN [A-Z ]+-----\s+$""")
_SHELL_SYNTAX = re.compile(r"[\s;&|<>()$`\\\x1b]")


def may_run(tool_input: Any) -> set[str]:
    """The values of the credentials that the input might run, decode or use as a word of a command."""
    found = {secret.value for secret in secrets_in(tool_input)}
    if not found:
        return found
    texts = list(_texts(tool_input))
    is_script = any(_SCRIPT_FILE.search(text[-20:]) or text.startswith("#!") for _, text in texts)
    scripts = [text for name, text in texts if is_script or not name or _SCRIPT_FIELDS.search(name)]
    if any(map(_RUNS_TEXT.search, scripts)):
        return found
    return {secret.value for script in scripts for secret in _in_script(script)}


def _texts(value: Any) -> Iterator[tuple[str, str]]:
    """Each string, with the name of the nearest member that holds it."""
    pending = [("", value)]
    while pending:
        name, item = pending.pop()
        if isinstance(item, str):
            yield name, item
        elif isinstance(item, dict):
            pending += item.items()
        elif isinstance(item, list):
            pending += ((name, each) for each in item)


def _in_script(script: str) -> Iterator[Secret]:
    expanded = {each["name"] for each in _EXPANSION.finditer(script) if not each["header"]}
    passes_words_on = _PASSES_WORDS_ON.search(script)
    for secret in find_secrets(script):
        before, written = (
            script[max(0, secret.start - MAX_LOOKBEHIND) : secret.start],
            script[secret.start : secret.end],
        )
        assigned = _NAME_BEFORE.search(before)
        if secret.kind == PRIVATE_KEY:
            if not _AS_DATA.search(before):
                yield secret
        elif (
            _SHELL_SYNTAX.search(written)
            or (passes_words_on and secret.kind in UNSHAPED_KINDS and not is_random(secret.value))
            or (assigned and assigned[1] in expanded)
            or _may_be_program(before, is_cut=secret.start > MAX_LOOKBEHIND)
        ):
            yield secret


def _may_be_program(before: str, *, is_cut: bool) -> bool:
    *earlier, command = _SEPARATOR.split(before.replace("\\\n", "  "))
    if is_cut and not earlier:
        return True
    rest = _NOT_A_PROGRAM.sub("", command + "x", count=1).replace('"', "").replace("'", "").split()
    if not rest:
        return False  # It is the value of an assignment.
    return len(rest) == 1 or "$" in rest[0] or bool(_WRAPPER.fullmatch(rest[0]) and "=" not in rest[-1])
