import httpx
import pytest

from dashboard.actions.remote.gateway import configured_connection
from dashboard.store.models import AuditEntry, Session
from tests.store.archive.files import load
from tests.support.credentials import github_token
from tests.support.events import message, session_object, store
from tests.support.waiting import until
from tests.web.steering.wire import posts

REPOSITORY = {"type": "github_repository", "url": "https://github.com/acme/shop", "authorization_token": "t"}


@pytest.fixture
def post(rig):
    with httpx.Client(
        base_url=f"{rig.server.url}/v1", headers=configured_connection().headers, trust_env=False
    ) as upstream:
        yield lambda path, **body: upstream.post(path, json=body).raise_for_status().json()


@pytest.fixture
def earlier(rig, post, choice):
    made = post(
        "/sessions",
        agent=choice["agent_id"],
        environment_id=choice["environment_id"],
        metadata={"team": "shop"},
        vault_ids=["vlt_1"],
        resources=[REPOSITORY],
        budget={"type": "limit", "max_list_cost": {"amount": "1205", "currency": "USD"}},
        initial_events=[{"type": "user.message", "content": [{"type": "text", "text": "Tidy\n<up>"}]}],
    )
    rig.start()
    until(Session.objects.filter(pk=made["id"]).exclude(first_message="").exists)
    return made["id"]


def opened(client, session_id):
    page = client.get("/sessions/new/", {"rerun_of": session_id})
    values = {field.name: field.value() or "" for field in page.context["session_form"]}
    return page.text, values | {"key": "one", "rerun_of": session_id}


def test_it_starts_one_like_session_and_links_the_two(rig, approver, earlier):
    assert f"/sessions/new/?rerun_of={earlier}" in approver.get(f"/sessions/{earlier}/").text
    page, values = opened(approver, earlier)
    assert "starts without acme/shop" in page
    first, second = (approver.post("/sessions/new/", values) for _ in range(2))
    assert first.url == second.url
    original, again = posts(rig, "/sessions")
    assert again == {name: value for name, value in original.items() if name != "resources"}
    assert f'href="/sessions/{earlier}/">Earlier run' in approver.get(first.url).text
    assert f'href="{first.url}">Run again' in approver.get(f"/sessions/{earlier}/").text


def test_a_credential_in_the_first_message_is_audited_as_revealed(rig, approver):
    store("sesn_plain", message("Tidy up", "user.message"))
    store("sesn_secret", message(task := f"Push with {github_token()}", "user.message"))
    assert [opened(approver, each)[1]["message"] for each in ("sesn_plain", "sesn_secret")] == ["Tidy up", task]
    [entry] = AuditEntry.objects.filter(action="secret.revealed")
    assert (entry.actor_name, entry.session_id, entry.details["kind"]) == ("approver", "sesn_secret", "GitHub token")


def test_an_archived_agent_is_named_and_another_gets_no_vaults(rig, approver, post, choice, earlier):
    post(f"/agents/{choice['agent_id']}/archive")
    other = post("/agents", name="other", model="claude-sonnet-4-6")["id"]
    page, values = opened(approver, earlier)
    assert ("Its agent, solo, is archived" in page, "Choose an agent" in page, values["agent"]) == (True, True, "")
    approver.post("/sessions/new/", values | {"agent": other})
    again = posts(rig, "/sessions")[-1]
    assert (again["agent"], again["metadata"], "vault_ids" in again) == (other, {"team": "shop"}, False)


def test_an_import_gives_its_task_but_no_vaults_or_metadata(rig, approver, choice):
    claimed = {"agent": {"id": choice["agent_id"]}, "environment_id": choice["environment_id"], "vault_ids": ["vlt_1"]}
    session = load({"session": session_object() | claimed, "events": [message("Tidy up", "user.message")]})
    page, values = opened(approver, session.pk)
    assert ("imported from a file" in page, values["message"]) == (True, "Tidy up")
    approver.post("/sessions/new/", values)
    assert "vault_ids" not in posts(rig, "/sessions")[0]
