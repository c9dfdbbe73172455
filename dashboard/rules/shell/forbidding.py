"""Which commands a deny or ask rule's glob names, and which might be the same under another spelling."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import regex

from dashboard.rules import globs
from dashboard.rules.shell.commands import Command, all_commands
from dashboard.rules.shell.effects import effects_of, git_subcommand
from dashboard.rules.shell.words import Word
from dashboard.rules.wildcards import ANY_CHARACTER, ANY_TEXT, WILDCARDS, matches, overlap, to_glob

# Their arguments are data. Any other program may be a wrapper that we do not know, such as `ssh` or `uv run`.
_RUN_NOTHING = re.compile(
    r"awk|cat|cd|cp|cut|diff|echo|find|git|grep|head|jq|ls|mkdir|mv|printf|rg|rm|sed|sort|tail|test|touch|wc|which|\["
)
_TAKES_FILES = re.compile("cat|cd|cp|diff|head|less|ln|ls|mkdir|mv|rm|rmdir|shred|tail|tee|touch|unlink|wc")
_PIECES = re.compile(r"""[^\s;&|`(){}\[\]<>"',=!\\]+""")
_QUOTES = re.compile(r"""["'\\]""")
_ASSIGNMENTS = re.compile(r"(?<![\w-])\w++=[^\s;&|()<>]*")
_BETWEEN_WORDS = "\x1f"
_MAX_MERGED_FLAGS = 4
# After a slash, a star stands for a part of that path or address.
_INNER_STAR = regex.compile(f"(?<=^[^/]*[^/{ANY_TEXT}]){ANY_TEXT}+(?=[^{ANY_TEXT}])")


def named(patterns: Sequence[Command], commands: Sequence[Command]) -> Iterator[Command]:
    """Yields the commands, at any depth, that match once quotes and harmless redirects are taken off."""
    for start in range(len(commands) - len(patterns) + 1 if _names_something(patterns) else 0):
        run = commands[start : start + len(patterns)]
        is_joined_alike = [each.joiner for each in patterns[1:]] == [each.joiner for each in run[1:]]
        if is_joined_alike and all(map(_is_same, patterns, run)):
            yield from run
    for command in commands:
        for inner in filter(None, (command.wrapped, command.substituted)):
            yield from named(patterns, inner)


def suspected(glob: str, patterns: Sequence[Command], commands: Sequence[Command]) -> list[Command]:
    """The commands that have all that the glob names, in any order, or that could have it at run time."""
    every = all_commands(commands)
    found = [each for each in every if each.problem]
    if len(found) == len(every):  # This also keeps a script that is too long to read out of the caches below.
        return found
    if _names_something(patterns):
        alike = [
            [each for each in every if _may_be(pattern, each)] for pattern in patterns if _names_something([pattern])
        ]
        found += [each for group in alike for each in group] if all(alike) else []
    if glob.startswith(("*", "?")) or not _names_something(patterns):
        found += [each for each in every if globs.may_match(glob, f"{each.text} {each.input_text or ''}".strip())]
    return found


def _names_something(patterns: Sequence[Command]) -> bool:
    """False for a glob that does not parse, or that is about punctuation alone, as `* &` is."""
    return any(
        each.writes or each.reads or each.assignments or any(set(word.text) - WILDCARDS for word in each.words)
        for each in patterns
    )


def _is_same(pattern: Command, command: Command, *, all_are_paths: bool = False) -> bool:
    wanted = _joined(pattern, [word.text for word in (*pattern.assignments, *pattern.words)], pattern)
    texts = [word.text for word in command.words]
    resolved = [_resolved(text, pattern, command, is_path=all_are_paths) for text in texts[1:]]
    return any(
        matches(
            each,
            _joined(command, [*(word.text for word in command.assignments if pattern.assignments), *words], pattern),
        )
        for words in (texts, [command.program, *texts[1:]], [command.program, *resolved])
        for each in {wanted, wanted.removesuffix(_BETWEEN_WORDS + ANY_TEXT)}
    )


def _resolved(text: str, pattern: Command, command: Command, *, is_path: bool) -> str:
    """Only a path is put in the command's folder: the `get` of `kubectl get` is not one."""
    if not text or text.startswith(("-", "~", "$")):
        return text
    both_look_like_paths = re.search("[./]", text) and any(word.text.startswith("/") for word in pattern.arguments)
    if is_path or both_look_like_paths or _TAKES_FILES.fullmatch(command.program):
        return command.resolve(text)
    return posixpath.normpath(text)


def _joined(command: Command, words: list[str], pattern: Command) -> str:
    """Redirects count only if the glob has some."""
    writes = [f">{word.text}" for word in command.writes if pattern.writes]
    reads = [f"<{word.text}" for word in command.reads if pattern.reads and word not in command.unlikely_reads]
    return _BETWEEN_WORDS.join([*words, *writes, *reads])


def _may_be(pattern: Command, command: Command) -> bool:
    if command.folder and _is_same(pattern, command, all_are_paths=True):
        return True
    return any(_has_all(wanted, pattern, command) for wanted in _readings(pattern))


@lru_cache(maxsize=1024)
def _readings(pattern: Command) -> set[tuple[Word, ...]]:
    """A star may span words, so `push*main` is also `push* *main`."""
    split: list[Word] = []
    for word in pattern.words:
        parts = _INNER_STAR.sub(ANY_TEXT + _BETWEEN_WORDS + ANY_TEXT, word.shape).split(_BETWEEN_WORDS)
        split += [Word(part, part, part) for part in parts] if len(parts) > 1 else [word]
    return {tuple(pattern.words), tuple(split)}


def _has_all(pattern_words: Sequence[Word], pattern: Command, command: Command) -> bool:
    words, pieces = _words_of(command)
    wanted = pattern_words
    if wanted and wanted[0].text[:1] not in (ANY_TEXT, ANY_CHARACTER):
        name = posixpath.basename(wanted[0].shape).casefold()
        if not _may_run(name, command):
            return False
        wanted = wanted[1:]
        if name == "git" and not pieces and not _may_be_subcommand(wanted, command.arguments):
            return False
    knows_program = len(wanted) < len(pattern_words)
    return (
        all(_has(each, [*words, *pieces], command, is_specific=knows_program) for each in (*wanted, *pattern.reads))
        and all(_has(each, [*command.writes], command, is_specific=True) for each in pattern.writes)
        and all(
            any(
                overlap(each.shape, word.shape) for word in (*words, *command.environment, *_inner_assignments(command))
            )
            for each in pattern.assignments
        )
    )


@lru_cache(maxsize=512)
def _words_of(command: Command) -> tuple[list[Word], list[Word]]:
    """Its words, and the pieces of them and of its input that it could run as a command of its own."""
    words = [*command.assignments, *command.words, *command.reads, *command.writes]
    given = " ".join(command.given_texts)
    is_understood = _RUN_NOTHING.fullmatch(command.program) or (command.wrapped and not given)
    if is_understood and not command.writes and not effects_of(command):
        return words, []
    text = " ".join([*(word.text for word in words), given, command.program.replace("-", " ")])
    # Another shell would take off these quotes, and expand the variables.
    pieces = {*_PIECES.findall(text), *_PIECES.findall(_QUOTES.sub("", text))}
    return words, [Word(piece, piece, re.sub(r"\$[A-Za-z_]\w*", ANY_TEXT, piece)) for piece in pieces]


@lru_cache(maxsize=512)
def _inner_assignments(command: Command) -> list[Word]:
    """The variables that are set inside text which it could run, as in `ssh host 'A=1 make'`."""
    words, pieces = _words_of(command)
    text = " ".join([*(word.text for word in words), *command.given_texts]) if pieces else ""
    found = set(_ASSIGNMENTS.findall(_QUOTES.sub("", text)))
    return [Word(each, each, re.sub(r"[$`].*", ANY_TEXT, each)) for each in found]


def without_version(program: str) -> str:
    return program.rstrip("0123456789.") or program


def _may_run(name: str, command: Command) -> bool:
    """`python3` may be `python` or `python3.12`, but not `python2`."""
    plain = name.rstrip(ANY_TEXT)
    stem = without_version(plain)
    return any(
        matches(name, each)
        or matches(name, its_stem)
        or (its_stem == stem and (each.startswith(plain) or plain.startswith(each)))
        for each, its_stem in _programs_in(command).items()
    )


@lru_cache(maxsize=512)
def _programs_in(command: Command) -> dict[str, str]:
    """Each name that it may run, and that name without its version."""
    names = {
        posixpath.basename(text).casefold() for text in (command.program, *(w.text for w in _words_of(command)[1]))
    }
    return {name: without_version(name) for name in names}


def _may_be_subcommand(wanted: Sequence[Word], arguments: Sequence[Word]) -> bool:
    """So that `git log --grep push` is not taken for a push."""
    if not wanted or not wanted[0].text[:1].isalpha():
        return True
    index = git_subcommand(arguments)
    could_shift = any(not word.is_known for word in arguments[:index])
    names = (wanted[0].shape, "subtree", "lfs")  # These two have a `push` and a `pull` of their own.
    return could_shift or any(word.may_be(name) for word in arguments[index : index + 1] for name in names)


def _has(wanted: Word, words: Sequence[Word], command: Command, *, is_specific: bool) -> bool:
    """`is_specific` says that the glob names a program or a redirect, so that looser readings catch little else."""
    shape = wanted.shape
    if not shape.strip(ANY_TEXT):
        return bool(words)
    if any(word.may_be(shape) for word in words):
        return True
    if shape.startswith("-"):
        return _has_option(shape.casefold(), words)
    if is_specific and shape.startswith(f"{ANY_TEXT}-") and _has_option(shape[1:].casefold(), words):
        return True
    glob = to_glob(shape)
    return any(
        _may_be_path(shape, word, command, in_any_folder=is_specific)
        # `HEAD:main`, `refs/heads/main` and `--branch=main` all name `main`.
        or matches(shape.casefold(), re.split("[:=+/]", word.text.casefold())[-1])
        or globs.may_match(glob, word.text)
        for word in words
    )


def _has_option(option: str, words: Sequence[Word]) -> bool:
    """`-rf` is also `-fr`, `-r -f` and `--recursive --force`, and `--force` is also `-f` and `--forc`."""
    if any(not word.is_known and word.may_be(f"-{ANY_TEXT}") for word in words):
        return True
    given = [word.text.casefold().partition("=")[0] for word in words if word.text.startswith(("-", "+"))]
    long_names = [text.lstrip("-") for text in given if text.startswith("-") and len(text) > 2]
    # A refspec such as `+main` forces a push.
    letters = {letter for text in given if not text.startswith("--") for letter in ("f" if text[0] == "+" else text)}
    name = re.match(r"-+([\w-]*)", option)
    if not name or not name[1]:
        return bool(given)
    if not option.startswith("--") and len(name[1]) <= _MAX_MERGED_FLAGS:
        return set(name[1]) <= letters | {each[0] for each in long_names if each}
    is_spelled = any(each and (name[1].startswith(each) or each.startswith(name[1])) for each in long_names)
    return is_spelled or (option.startswith("--") and name[1][0] in letters)


def _may_be_path(wanted: str, word: Word, command: Command, *, in_any_folder: bool) -> bool:
    if "/" not in wanted or "://" in wanted or word in command.words[:1]:
        return False
    if word.has_variable:  # It may hold `../`.
        return True
    shape = word.shape.partition("=")[2] if word.shape.startswith("-") else word.shape
    if not shape:
        return False
    paths = [command.resolve(shape)]
    if in_any_folder and wanted.startswith("/") and not shape.startswith("/") and not command.is_folder_certain:
        # The shell is persistent, so an earlier call may have left it in any folder.
        below = [part for part in posixpath.normpath(shape).split("/") if part not in (".", "..")]
        paths.append("/".join([ANY_TEXT, *below]))
    wanted = posixpath.normpath(wanted)
    patterns = [wanted] if wanted.startswith("/") else [wanted, f"{ANY_TEXT}/{wanted}"]
    return any(overlap(spelled, each) for path in paths for spelled in (path, f"{path}/") for each in patterns)
