"""A script is shown command by command, and a part of it may not show a credential to be one."""

import pytest

from tests.support.clients import Api
from tests.support.events import ask, call, result, store
from tests.web.cards.test_marks import rule

PARTS = ("Xk29fj", "Qz81Lm", "Wp47Rt")
PASSWORD = "{}&{};{}".format(*PARTS)
URL = "https://shop:{}&{}=@localhost".format(*PARTS)


@pytest.mark.parametrize(
    "script",
    [
        f"export DB_PASSWORD={PASSWORD}",
        f"psql {URL}",
        f"echo $(curl {URL})",
        f"sudo   curl   {URL}",
        f"sudo -Z{URL}",
        f"sh -c 'DB_PASSWORD={PASSWORD}'",
        f'sh -c "curl \\"-s\\" {URL}"',
        f"bash <<END\nDB_PASSWORD={PASSWORD}\nEND",
        f"curl '{URL}/run.sh'",
    ],
)
def test_no_part_of_a_script_shows_a_viewer_a_part_of_its_credential(viewer, script):
    written = call("write", {"file_path": "run.sh", "content": "true"})
    store("sesn_1", written, result(written), ask(input={"command": f"ls\n{script}"}))
    rule("ls *")
    answer = Api("script", "viewer").get("/requests")
    assert answer.json()["data"][0]["commands"][0]["text"] == "ls"
    for text in (answer.text, viewer.get("/").text, viewer.get("/sessions/sesn_1/").text):
        assert [part for part in PARTS if part in text] == []


@pytest.mark.parametrize(
    ("role", "texts"),
    [
        ("viewer", ["psql https://shop:⟦password⟧", "⟦password⟧@localhost", "sudo rm x", "rm x"]),
        ("approver", [*f"psql {URL}".split("&"), "sudo rm x", "rm x"]),
    ],
)
def test_only_an_approvers_token_gets_the_exact_commands(db, role, texts):
    store("sesn_1", ask(input={"command": f"psql {URL}; sudo rm x"}))
    [request] = Api("script", role).rows("/requests")
    assert [command["text"] for command in request["commands"]] == texts
