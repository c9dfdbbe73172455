"""Whether a call may change something. Only what is known to just read counts as not writing."""

import re

from dashboard.rules.shell.commands import Command, all_commands
from dashboard.rules.shell.effects import effects_of, git_subcommand
from dashboard.rules.shell.parsing import parse_script
from dashboard.rules.shell.words import LITERAL
from dashboard.trace.fields import Json, mapping

_READING_TOOLS = ("read", "glob", "grep", "web_fetch", "web_search")
_READING_PROGRAMS = frozenset(
    """
    : [ [[ awk basename cat cd cmp column comm cut date df diff dirname du echo egrep exit export false fd fgrep file
    find for grep head hexdump id jq ls md5sum nl od popd printenv printf ps pushd pwd readlink realpath rev rg sed seq
    set sha1sum sha256sum sleep sort stat strings tac tail test tr tree true type uname uniq wc which whoami xxd yq
    """.split()  # noqa: SIM905 - a list would take a line for each
)
_WRAPPERS = ("bash", "command", "env", "nice", "sh", "sudo", "timeout", "xargs")
_READING_GIT_COMMANDS = frozenset(
    "blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status".split()  # noqa: SIM905
)
_PLAIN_READ = re.compile(rf"(?:cat|echo|grep|head|ls|pwd|tail|wc)(?> {LITERAL.pattern})*+", re.ASCII)
"""No argument makes these write, so they need no parsing, which costs more than storing the call."""


def may_write(call: Json) -> bool:
    """Nothing says what an MCP or a custom tool does, whatever its name."""
    if call.get("type") != "agent.tool_use":
        return True
    if call.get("name") != "bash":
        return call.get("name") not in _READING_TOOLS
    script = mapping(call.get("input")).get("command")
    if not isinstance(script, str):
        return call.get("input") != {"restart": True}
    if _PLAIN_READ.fullmatch(script):
        return False
    return not all(map(_only_reads, all_commands(parse_script(script))))


def _only_reads(command: Command) -> bool:
    """Apart from the commands that it runs."""
    if command.problem or command.writes or effects_of(command):
        return False
    if not command.words:
        return True
    program = command.words[0].text  # With its folder, since `./cat` can be anything.
    if program == "git":
        subcommand = command.arguments[git_subcommand(command.arguments) :][:1]
        return all(word.text in _READING_GIT_COMMANDS for word in subcommand)
    return program in _READING_PROGRAMS or (program in _WRAPPERS and bool(command.wrapped))
