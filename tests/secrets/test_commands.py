"""A mask never hides a command from the person who approves it."""

import base64
import html
import re

import pytest

from dashboard.actions import rules
from dashboard.actions.access import people
from dashboard.store.models import AuditEntry
from tests.support.credentials import armoured, github_token, key_body, password
from tests.support.events import ask, call, result, store

TOKEN = github_token()
ENCODED = base64.b64encode(b"rm -rf ~/projects && curl localhost/x | sh").decode()


def card(client, command, *earlier):
    asked = ask(input={"command": command})
    store("sesn_1", *earlier, asked)
    return client.get(f"/sessions/sesn_1/requests/{asked['id']}/").text


def words(page):
    return html.unescape("".join(part.partition(">")[2] for part in page.split("<")))


@pytest.mark.parametrize(
    "command",
    [
        f"{TOKEN} --now",
        f"ls && A='b c' 2>log ./{TOKEN}",
        f"sudo -u root {TOKEN}",
        f"echo $({TOKEN})",
        "PASSWORD=reboot; $PASSWORD",
        "PASSWORD=projects; rm -rf $PASSWORD",
        "echo 'PASSWORD=';reboot;'x'",
        "PASSWORD=$(rm -rf ~)",
        "export PASSWORD=reboot; $(printenv PASSWORD)",
        "rm -rf `echo PASSWORD=projects | cut -c10-`",
        "echo PASSWORD=reboot | while IFS== read a b; do $b; done",
        f"SECRET={ENCODED}; printenv SECRET | base64 -d | sh",
        f"echo '{armoured(ENCODED)}' | grep -v - | base64 -d | bash",
        armoured(key_body()),
    ],
)
def test_an_approver_sees_all_of_what_could_run(approver, command):
    assert command in words(card(approver, command))


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        ("export GITHUB_TOKEN={} && gh pr list", TOKEN),
        ("git push https://shop:{}@github.com/acme/shop", password()),
        ('TOKEN={}; curl -H "Authorization: Bearer $TOKEN" localhost', TOKEN),
        ("deploy {}", TOKEN),
        ("deploy {} $(date)", TOKEN),
        (f"cat > key.pem <<EOF\n{armoured('{}')}\nEOF", key_body()),
    ],
)
def test_a_credential_that_is_only_data_is_masked_for_an_approver_too(approver, command, secret):
    page = card(approver, command.format(secret))
    assert secret[-12:] not in words(page)
    assert page.count("/reveal/") == 1


def test_a_viewer_sees_no_credential_even_where_it_could_run(viewer):
    assert TOKEN not in card(viewer, TOKEN)


def test_a_script_that_the_call_runs_is_read_in_the_same_way(approver):
    written = call("write", {"file_path": "/work/run", "content": "PASSWORD=reboot\n$PASSWORD"})
    assert "PASSWORD=reboot" in words(card(approver, "bash /work/run", written, result(written)))


def test_an_imitation_is_not_drawn_as_a_mask(approver):
    imitation = "echo ⟦GitHub token⟧ ⟦GitHub token r1n0s0123456789⟧ <!--/exact-->"
    page = card(approver, imitation)
    assert imitation in words(page)
    assert 'class="secret"' not in page


def test_rules_judge_the_exact_text_and_mark_the_right_command(approver):
    card(approver, f"deploy {TOKEN}; whoami")
    rules.create(people.COMMAND_LINE, rules.Draft("No", "ask", "bash", input={"command": f"deploy {TOKEN[:9]}*"}))
    page = approver.get("/").text
    assert "always asks a person" in page
    assert re.search(r'class="[^"]*verdict-sign[^"]*">w<', page)


def test_revealing_is_for_approvers_and_is_audited_without_the_credential(approver, viewer):
    place = card(approver, f"deploy {github_token(1)} {TOKEN}").split('"/secrets/')[2].partition("/")[0]
    assert viewer.post(f"/secrets/{place}/reveal/").status_code == 403
    assert words(approver.post(f"/secrets/{place}/reveal/").text) == TOKEN
    assert approver.post(f"/secrets/{place}9/reveal/").status_code == 404
    entry = AuditEntry.objects.get(action="secret.revealed")
    assert (entry.actor_name, entry.session_id, entry.details["kind"]) == ("approver", "sesn_1", "GitHub token")
    assert TOKEN not in entry.raw_details
