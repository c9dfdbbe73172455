"""What a command does beyond what its program's name suggests. An allow rule must spell each of these out."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from dashboard.rules.shell.commands import Command
from dashboard.rules.shell.words import Word
from dashboard.rules.wildcards import ANY_TEXT

# The options by which programs that mostly read can write a file or run another program.
OPTIONS = {
    "awk": "-f -i -l -E -o -p -d -e -W --file --include --load --exec --source --profile --pretty-print",
    "curl": "-o -O -D -c -K -T --output --remote-name --dump-header --cookie-jar --config --upload-file",
    "date": "-s --set",
    "fd": "-x -X --exec --exec-batch",
    "file": "-C --compile",
    "find": "-delete -fprint -fprint0 -fprintf -fls",
    "git": "--output --exec --exec-path --upload-pack --receive-pack --config-env --extcmd --open-files-in-pager -O",
    "go": "-exec -toolexec -vettool --exec --toolexec --vettool",
    "less": "-o -O --log-file --LOG-FILE",
    "man": "-P -H --pager --html",
    "pytest": "--basetemp --junitxml --junit-xml --log-file",
    "rg": "--pre --hostname-bin",
    "ruff": "-o --output-file",
    "sed": "-i -f --in-place --file",
    "set": "-a -k -H",
    "sort": "-o --output --compress-program",
    "tar": "-I -F --to-command --use-compress-program --checkpoint-action --info-script --rsh-command",
    "test": "-v",
    "tree": "-o -R",
    "wait": "-p",
    "yq": "-i --inplace",
    "[[": "-v -eq -ne -lt -le -gt -ge",  # These evaluate their operands as arithmetic, which can run a command.
}
_SAME_AS = {"[": "test", "gawk": "awk", "mawk": "awk", "fdfind": "fd", "gsed": "sed"}
# The word after one of these is its value, whatever that turns out to be.
_TAKES_VALUE = {
    "git": ("-m", "-am", "-qm", "--message", "-C"),
    "find": ("-name", "-iname", "-path", "-newer"),
    "test": ("-e", "-f", "-d", "-s", "-x", "-n", "-z", "=", "!="),
}
_WRITES_SECOND_FILE = ("uniq", "xxd")
_GIT_RUNNERS = {
    "bisect": "run",
    "clone": "-u -c --config --template",
    "config": "-e --edit edit",
    "difftool": "-x -t --tool",
    "ls-remote": "-u",
    "rebase": "-x",
    "submodule": "foreach",
}
_GIT_OPTION_WITH_VALUE = re.compile(
    "-[Cc]|--(git-dir|work-tree|namespace|config-env|attr-source|shallow-file|super-prefix)"
)
_HARMLESS_GIT_SETTING = re.compile(
    r"(user\.(name|email)|color\..*|advice\..*|core\.quotepath|init\.defaultbranch)", re.I
)
_SETS_VARIABLES = ("export", "declare", "typeset", "local", "readonly", "unset", "read", "getopts")

_SED_ADDRESS = r"(?:[0-9]+|\$|[+~][0-9]+|/(?:[^/\\\n]|\\.)*/I?)"
# A bracket can hold the delimiter, as in `s/[/]/x/`, and sed versions differ on that.
_SED_SUBSTITUTION = r"s([/|#,@:])(?:(?:(?!\1)[^\\\n]|\\.)*\1){2}[gpiI0-9]*"
_SED_THAT_ONLY_PRINTS = re.compile(
    rf"(?>[ ;{{}}\n]|{_SED_ADDRESS}(?:,{_SED_ADDRESS})? *!?(?=[ {{pdqsn=])"
    rf"|(?:[pdqn=]|{_SED_SUBSTITUTION})(?![^ ;}}\n]))*+"
)
_DELIMITER_IN_BRACKETS = re.compile(r"\[[^]]{0,99}[/|#,@]|\[\^?\]|\[[^]]{0,99}\[[.=]")
_AWK_SIDE_EFFECT = re.compile(r"system|getline|@|\\\n|^(?>.*?print).*[>|]", re.DOTALL)

_HARMLESS_VARIABLE = re.compile(
    r"NODE_ENV|RAILS_ENV|RUST_(LOG|BACKTRACE)|GO(OS|ARCH)|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|IOENCODING|UTF8)"
    r"|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)"
)
# Variables by which the shell, the loader or a common tool chooses what to run or where to connect.
_STEERING_VARIABLE = re.compile(
    r".*(PATH|HOME|SHELL|ENV|OPT|FLAGS|ARGS|CONF|CMD|COMMAND|EXEC|PAGER|EDITOR|BROWSER|LOAD|PLUGIN|ASKPASS|WRAPPER"
    r"|MODULE|STARTUP|PROGRAM|RANDOM|HOST|PWD|(?i:proxy)).*|.*RC|(?i:npm_|yarn_).*|IFS|VISUAL|CC|CXX|AR|LD|TMPDIR"
    r"|(LD_|DYLD_|GCONV|GLIBC|BASH|HIST|MAIL|PS[0-4]|GLOB|POSIX|SECONDS|XDG_|GIT_|SSH|SSL|CURL|LESS|MAN|MAKE|TAR_|RSYNC"
    r"|PYTHON|PYTEST|RUFF_|PIP_|UV_|NODE|PERL|RUBY|BUNDLE|GEM_|JAVA|CARGO|RUST|GO|CGO_|DOCKER|KUBE|AWS_|TF_).*"
)


def effects_of(command: Command) -> set[str]:
    """Each is a word or an option of the command, such as `-delete`."""
    program = _SAME_AS.get(command.program, command.program)
    arguments = command.arguments
    effects = set(_risky_options(program, arguments))
    if program == "sed":
        effects.update(script.source for script in _sed_scripts(arguments) if not _sed_only_prints(script))
    elif program == "awk":
        effects.update(word.source for word in arguments if word.has_variable or _AWK_SIDE_EFFECT.search(word.text))
    elif program == "git":
        effects.update(_git_effects(arguments))
    elif program == "printf":
        effects.update(word.source for word in arguments[:1] if _printf_may_assign(word))
    elif program in _WRITES_SECOND_FILE:
        files = [word for word in arguments if not re.match("-.", word.shape)]
        has_output = len(files) > 1 or any(word.text == "--" or not word.is_known for word in arguments)
        effects.update(word.source for word in arguments[-1:] if has_output)
    elif program in _SETS_VARIABLES:
        effects.update(variable_name(word) for word in arguments if word.text != "-r" and changes_what_runs(word))
    elif program == "set":
        effects.update(word.text for word in arguments if word.text in ("allexport", "keyword", "histexpand", "posix"))
    elif program == "for":
        effects.update(variable_name(word) for word in arguments[:1] if changes_what_runs(word))
    effects.update(f"< {word.source}" for word in command.reads if _may_be_network(word))
    return effects


def changes_what_runs(assignment: Word) -> bool:
    name = variable_name(assignment)
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and assignment.source.startswith(name)
    return not is_plain or bool(_STEERING_VARIABLE.fullmatch(name) and not _HARMLESS_VARIABLE.fullmatch(name))


def git_subcommand(arguments: Sequence[Word]) -> int:
    """The index of the first word after git's own options."""
    index = 0
    while index < len(arguments) and arguments[index].shape.startswith("-"):
        index += 2 if _GIT_OPTION_WITH_VALUE.fullmatch(arguments[index].text) else 1
    return index


def variable_name(assignment: Word) -> str:
    return assignment.text.partition("=")[0].removesuffix("+")


def _printf_may_assign(first: Word) -> bool:
    """Both `-v` and the format `%n` set a variable."""
    return not first.is_known or bool(re.search(r"^-|%[-+ #'*.0-9hjlLtz]*n", first.text))


def _may_be_network(word: Word) -> bool:
    return word.may_be(f"/dev/tcp/{ANY_TEXT}") or word.may_be(f"/dev/udp/{ANY_TEXT}")


def _risky_options(program: str, arguments: Sequence[Word]) -> Iterator[str]:
    options = OPTIONS.get(program, "").split()
    for previous, word in zip([None, *arguments], arguments, strict=False):
        if word.is_known:
            yield from (option for option in options if _gives(word.text, option, program))
        elif options and word.may_be(f"-{ANY_TEXT}"):
            is_value = previous and previous.text in _TAKES_VALUE.get(program, ()) and word.has_variable
            if word.may_split or not is_value:
                yield word.source


def _gives(argument: str, option: str, program: str) -> bool:
    name = argument.partition("=")[0]
    if option.startswith("--"):  # Most programs take any unambiguous start of a long option.
        return len(name) > 2 and option.startswith(name)
    if len(option) > 2 or program in ("test", "[["):
        return name == option
    return bool(re.match(rf"-[A-Za-z0-9#]*{option[1]}", argument))


def _sed_scripts(arguments: Sequence[Word]) -> Iterator[Word]:
    """The first operand and the value of each `-e`. An option that could hide either counts as a script too."""
    has_script = any(word.text == "-e" for word in arguments)
    for previous, word in zip([None, *arguments], arguments, strict=False):
        if previous and re.fullmatch("-[nErszu]*e", previous.text):
            has_script = True
            yield word
        elif not word.shape.startswith("-"):
            if not has_script:
                yield word
            has_script = True
        elif not re.fullmatch("-[nErszu]*(e|i.*)?|--(quiet|silent|regexp-extended|in-place.*)", word.text):
            yield word


def _sed_only_prints(script: Word) -> bool:
    text = script.text
    return script.is_known and not _DELIMITER_IN_BRACKETS.search(text) and bool(_SED_THAT_ONLY_PRINTS.fullmatch(text))


def _git_effects(arguments: Sequence[Word]) -> Iterator[str]:
    index = git_subcommand(arguments)
    for option, setting in pairwise(arguments[: index + 1]):
        if option.text == "-c" and not _HARMLESS_GIT_SETTING.fullmatch(variable_name(setting)):
            yield f"-c {variable_name(setting)}"
    subcommand, *rest = [word.text for word in arguments[index:]] or [""]
    for runner in _GIT_RUNNERS.get(subcommand, "").split():
        if any(_gives(word, runner, "git") if runner.startswith("-") else word == runner for word in rest):
            yield f"{subcommand} {runner}"
    operands = [word for word in rest if not word.startswith("-")]
    sets_config = subcommand == "config" and len(operands) > 1 and not _HARMLESS_GIT_SETTING.fullmatch(operands[0])
    if sets_config or subcommand == "filter-branch":
        yield subcommand
