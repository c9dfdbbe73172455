"""One simple command of a script."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from dashboard.rules.shell.words import Word


@dataclass(eq=False)
class Command:
    start: int
    end: int
    """Its place in the script, without a heredoc's body. A command that a wrapper runs lies within the wrapper's."""
    text: str = ""
    joiner: str = ""
    """The operators between it and the command before, such as `&&`. A line break is `;`."""
    words: list[Word] = field(default_factory=list)
    assignments: list[Word] = field(default_factory=list)
    environment: list[Word] = field(default_factory=list)
    """The assignments that may be in force when it runs: its own, its wrappers', and those that the script keeps."""
    writes: list[Word] = field(default_factory=list)
    """Where its output is redirected, apart from `/dev/null` and other descriptors."""
    overwrites: bool = False
    reads: list[Word] = field(default_factory=list)
    """Where its input is redirected from, and that of the wrappers and blocks around it."""
    unlikely_reads: list[Word] = field(default_factory=list)
    """Those of `reads` that belong to a later block, and so are no ground for a denial."""
    input_text: str | None = None
    """A heredoc's or here-string's text."""
    outer_texts: set[str] = field(default_factory=set)
    """The heredocs and here-strings of the wrappers and blocks around it."""
    piped_texts: set[str] = field(default_factory=set)
    """What an `echo` or a heredoc earlier in its pipeline may send it."""
    substituted: list["Command"] = field(default_factory=list)
    """The commands in its `$(…)`."""
    wrapped: list["Command"] = field(default_factory=list)
    """The commands that its program runs, as `sudo` and `sh -c` do."""
    folder: str = ""
    """Where the script's last `cd` went, or empty."""
    is_folder_certain: bool = False
    problem: str = ""
    """Why it cannot be known what this runs."""

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0].text) if self.words else ""

    @property
    def arguments(self) -> list[Word]:
        return self.words[1:]

    @property
    def given_texts(self) -> set[str]:
        """All the text that the script may send to its input."""
        return {self.input_text or "", *self.outer_texts, *self.piped_texts} - {""}

    def with_inner(self) -> Iterator["Command"]:
        yield self
        for inner in (*self.substituted, *self.wrapped):
            yield from inner.with_inner()

    def resolve(self, path: str) -> str:
        """The path without `.` and `..`, from the root if the script has said where it runs."""
        resolved = posixpath.normpath(posixpath.join(self.folder, path))
        return resolved[1:] if resolved.startswith("//") else resolved


def all_commands(outer: Iterable[Command]) -> list[Command]:
    """With those in their substitutions and behind their wrappers, at any depth."""
    return [each for command in outer for each in command.with_inner()]
