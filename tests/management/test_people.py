import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from dashboard.management import COMMANDS
from tests.support.server import PASSWORD, Server


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    install = Server(tmp_path_factory.mktemp("people"))
    install.add_user("approver")
    return install


def test_help_lists_our_commands_and_creates_nothing(tmp_path):
    assert re.findall(r"^  (\w+)", Server(tmp_path).run().stdout, re.MULTILINE) == list(COMMANDS)
    assert not any(tmp_path.iterdir())


def test_commands_that_start_together_migrate_once(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Server(tmp_path).add_user, ["one", "two", "three"]))
    assert (tmp_path / "data" / "threadboard.sqlite3").stat().st_mode & 0o077 == 0


def test_a_token_is_alone_on_standard_output(install):
    assert re.fullmatch(r"tb_[\w-]{48}\n", install.run("add_token", "approver").stdout)


def test_a_password_that_the_command_sets_works_and_is_audited(tmp_path):
    with Server(tmp_path) as server:
        server.add_user("admin", "admin")
        with server.signed_in("admin") as admin:
            server.run("add_user", "oncall", "--role", "viewer", "--password-stdin", stdin=f"old {PASSWORD}")
            assert server.run("changepassword", "oncall", stdin=f"{PASSWORD}\n{PASSWORD}\n").returncode == 0
            assert "password.set" in admin.get("/audit/export.csv").text
        with server.signed_in("oncall") as oncall:
            assert oncall.get("/").status_code == 200


@pytest.mark.parametrize(
    ("command", "stdin", "complaint"),
    [
        ("add_token nobody", "", "nobody named"),
        ("add_user Approver --role admin --password-stdin", PASSWORD, "already someone"),
        ("add_user new --role admin --password-stdin", "password", "too common"),
        ("add_user new --role admin", "", "--password-stdin"),
        ("changepassword approver", "password", "too common"),
        ("follow", "", "ANTHROPIC_API_KEY"),
        ("sevre", "", "no command"),
    ],
)
def test_an_expected_failure_is_one_line(install, command, stdin, complaint):
    done = install.run(*command.split(), stdin=stdin)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert complaint in line


def test_a_damaged_database_is_one_line(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "threadboard.sqlite3").write_text("This is not a database. " * 100)
    [line] = Server(tmp_path).run("add_token", "anyone").stderr.splitlines()
    assert "not a database" in line
