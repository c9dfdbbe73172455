"""Whatever the rules allow, bash itself must agree: it runs only allowed programs, and writes no file."""

import shutil
import subprocess
from random import Random

import pytest

from tests.rules.judging import allowing, verdict

BASH = shutil.which("bash")
WRAPPERS = ("sh", "env", "timeout", "xargs", "find")
RULES = allowing("ok *", "eval *", *(f"{program} *" for program in WRAPPERS))
FRAMES = [
    *("@", "ok @", "ok @ @", "ok @; ok @", "ok @ | ok @", "(ok @) @", "x=@ ok", "ok # @\nok", "ok ${x@}"),
    *('ok "@"', "ok '@'", "ok $(ok @)", 'ok "$(ok @)" @', "ok `ok @`", "for x in @; do ok @; done"),
    *(
        "ok <<E\n@\nE\n@",
        "ok <<'E' @\n@\nE",
        "ok <<-E\n\t@\n\tE@",
        "ok \"$(ok <<'E'\n@\nE\n)\"",
        "if ok @; then ok; fi",
    ),
    *("sh -c 'ok @'", "eval ok @", "env @ok", "timeout 5 @ok", "ok | xargs @ok", "find . @-exec ok @{} +"),
]
PIECES = [
    *["ok", " ", " ", "bad", " bad ", " f"] * 6,
    *"; && || | & ( ) $( ` ' \" \\ # > >> < 2>&1 >/dev/null >& &> $x ${x} ${x:- } x= $' $\" <( >( $(( )) $[".split(),  # noqa: SIM905
    *"<<E <<'E' <<-E <<< E 1 ! * { , - [ ] $ ~ é = \\$( \\` PATH=. -delete".split(),  # noqa: SIM905
    *("\n", "\\\n", "\r", "\t", "\nE\n", "\n\tE\n", "\n E\n", "{ ", "; }", " - ", "ok() ", "sh -c ", "eval "),
]


def allowed_scripts(seed, count):
    random, found = Random(seed), set()
    while len(found) < count:
        parts = random.choice(FRAMES).split("@")
        script = "".join(part + "".join(random.choices(PIECES, k=random.randint(0, 5))) for part in parts[:-1])
        if verdict(RULES, script + parts[-1]) == "allow":
            found.add(script + parts[-1])
    return sorted(found)


@pytest.fixture
def effects_in_bash(tmp_path):
    """Runs a script where only the allowed programs exist. Gives the others that it tried, and the files it changed."""
    programs, folder, log = tmp_path / "bin", tmp_path / "work", tmp_path / "log"
    programs.mkdir()
    folder.mkdir()
    (folder / "kept").touch()
    log.touch()
    for name, real in ({name: name for name in WRAPPERS} | {"ok": "true", "sh": "bash"}).items():
        (programs / name).symlink_to(shutil.which(real))
    (programs / "bad").write_text(f"#!/bin/sh\necho bad >> {log}\n")
    (programs / "bad").chmod(0o755)
    (tmp_path / "rc").write_text(f'command_not_found_handle() {{ echo "$1" >> {log}; }}')
    env = {"PATH": programs, "BASH_ENV": tmp_path / "rc", "HOME": folder}

    def run(script):
        subprocess.run([BASH, "-c", script], cwd=folder, env=env, input=b"", capture_output=True, timeout=60)
        return log.read_text().split() + sorted({each.name for each in folder.iterdir()} ^ {"kept"})

    return run


needs_programs = pytest.mark.skipif(not (BASH and shutil.which("timeout")), reason="It needs bash and timeout.")


@needs_programs
@pytest.mark.parametrize(("script", "effect"), [("env bad", "bad"), ("ok > f", "f"), ("find . -delete", "kept")])
def test_the_check_notices_a_program_a_write_and_a_deletion(effects_in_bash, script, effect):
    assert effects_in_bash(script) == [effect]


@needs_programs
@pytest.mark.slow
def test_an_allowed_script_runs_only_allowed_programs_and_writes_no_file(effects_in_bash):
    for script in allowed_scripts(seed=1, count=800):
        assert effects_in_bash(script) == [], script
