"""What agents wrote to the files that a waiting script names. `bash cleanup.sh` says little without it."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from django.utils.safestring import SafeString

from dashboard.rules.judging import Judgement
from dashboard.rules.shell.commands import all_commands
from dashboard.rules.shell.parsing import parse_script
from dashboard.runtime.masks import masked
from dashboard.store.approvals.file_changes import FILE_TOOLS, calls_changing
from dashboard.store.long_json import with_long
from dashboard.store.models import Event, ToolRequest
from dashboard.trace.fields import label, mapping
from dashboard.trace.secrets.commands import may_run
from dashboard.web.secrets.drawing import exact
from dashboard.web.text.tool_input import display_input

MAX_PATHS = 100
MAX_NAME_LENGTH = 255
MAX_CHANGES_SHOWN = 5
MAX_SIZE_SHOWN = 20_000

# These do not run the files that they name, so those start folded.
_NOT_RUNNING = ("chmod", "diff", "git", "grep", "ls", "rg", "ruff", "wc")


@dataclass(frozen=True)
class Change:
    call: Event
    path: str
    replaces_all: bool

    @property
    def has_run(self) -> bool:
        return vars(self.call)["failed"] is not None

    @property
    def hides_earlier(self) -> bool:
        return self.replaces_all and vars(self.call)["failed"] is False

    @cached_property
    def html(self) -> SafeString | None:
        """None if it is too large for a card."""
        return self._html(as_script=False)

    @cached_property
    def html_for_approver(self) -> SafeString | None:
        """The waiting call may run the file, so its text is read as a script."""
        return self._html(as_script=True)

    def _html(self, *, as_script: bool) -> SafeString | None:
        if vars(self.call)["size"] > MAX_SIZE_SHOWN:
            return None
        unmasked = may_run(list(mapping(self.call.exact.get("input")).values())) if as_script else set()
        shown = masked(self.call.exact, f"e{self.call.pk}", but=unmasked)
        return exact(display_input(self.call.tool_name, shown.get("input")))


@dataclass(frozen=True)
class NamedFile:
    path: str
    may_run: bool
    changes: list[Change]
    """Oldest first, since it was last written whole."""

    @property
    def shown(self) -> list[Change]:
        return self.changes[-MAX_CHANGES_SHOWN:]

    @property
    def linked(self) -> list[Change]:
        return self.changes[:-MAX_CHANGES_SHOWN]


def named_files(judgements: Mapping[ToolRequest, Judgement]) -> dict[int, list[NamedFile]]:
    """By the request's primary key, in one query."""
    named = {request: _paths_in(judgement) for request, judgement in judgements.items()}
    names = {posixpath.basename(path) for paths in named.values() for path in paths}
    changes = defaultdict(list)
    for call in calls_changing({request.session_id for request, paths in named.items() if paths}, names):
        for change in reversed(list(_changes_by(call))):
            changes[call.session_id, posixpath.basename(change.path)].append(change)
    return {
        request.pk: [
            NamedFile(_masked_path(path, judgements[request]), may_run, found)
            for path, may_run in paths.items()
            if (found := _changes_to(path, request, changes[request.session_id, posixpath.basename(path)]))
        ]
        for request, paths in named.items()
    }


def _paths_in(judgement: Judgement) -> dict[str, bool]:
    """Each word that may be a path, and whether its command may run it."""
    paths: dict[str, bool] = {}
    for command, _ in judgement.commands:
        program = [word for word in command.words[:1] if "/" in word.text]
        for word in (*program, *command.arguments, *command.reads):
            path = command.resolve(word.text)
            is_name = 0 < len(posixpath.basename(path)) <= MAX_NAME_LENGTH and path.isprintable()
            if is_name and not word.text.startswith("-") and len(paths) < MAX_PATHS:
                paths[path] = paths.get(path, False) or command.program not in _NOT_RUNNING
    return paths


def _masked_path(path: str, judgement: Judgement) -> str:
    parts = judgement.masked_parts
    return parts.quote(path) or parts.quote(posixpath.basename(path)) or "…"


def _changes_by(call: Event) -> Iterator[Change]:
    given = mapping(with_long(call).exact.get("input"))
    if call.tool_name in FILE_TOOLS:
        yield Change(call, posixpath.normpath(label(given.get("file_path"))), replaces_all=call.tool_name == "write")
    elif isinstance(script := given.get("command"), str):
        for command in all_commands(parse_script(script)):
            for word in (*command.writes, *(command.arguments if command.program == "tee" else ())):
                yield Change(call, command.resolve(word.text), command.overwrites and word in command.writes)


def _changes_to(path: str, request: ToolRequest, newest_first: Collection[Change]) -> list[Change]:
    """A change made while the request waits counts too, since that is what would run."""
    found: dict[str, Change] = {}
    replaced: set[str] = set()
    for change in newest_first:
        is_earlier = change.call.at is not None and change.call.at <= request.opened_at
        is_other = change.call.call_id != request.call_id and (change.has_run or is_earlier)
        if is_other and change.path not in replaced and _may_be_same(path, change.path):
            found.setdefault(change.call.call_id, change)
            if change.hides_earlier:
                replaced.add(change.path)
    return list(reversed(found.values()))


def _may_be_same(first: str, second: str) -> bool:
    """The shell keeps its folder between calls, so a relative path can be the end of any other."""
    shorter, longer = sorted((_known_end(first), _known_end(second)), key=len)
    return shorter == longer or (not shorter.startswith("/") and longer.endswith(f"/{shorter}"))


def _known_end(path: str) -> str:
    """The part after the last folder that depends on where the shell is, or on a variable."""
    parts = path.split("/")
    unknown = [index for index, part in enumerate(parts[:-1]) if part in ("..", "~") or "$" in part]
    return "/".join(parts[max(unknown, default=-1) + 1 :])
