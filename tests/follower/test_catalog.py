import anthropic
import pytest
from anthropic.types import beta

from dashboard.simulator.transport import routes
from dashboard.simulator.wire import ApiError
from dashboard.store.models import Environment, Session, Workspace
from dashboard.store.sessions.context import context_of
from tests.simulator.harness import validate
from tests.support.following import KEY
from tests.support.waiting import until


@pytest.fixture
def refusing(monkeypatch):
    def refuse(*_, **__):
        raise ApiError(403, "Not for this key")

    monkeypatch.setattr(routes, "list_environments", refuse)
    monkeypatch.setattr(routes, "get_vault", refuse)


def test_environments_are_read_to_the_last_page_and_again_when_a_session_names_a_new_one(rig, api):
    sdk = anthropic.Anthropic(base_url=rig.server.url, api_key=KEY).beta
    for number in range(101):
        sdk.environments.create(name=f"sandbox-{number}")
    rig.start()
    until(lambda: Environment.objects.count() == 101)
    assert len(api.rows("/environments")) == 101

    session_id = rig.sim.play("code_review")
    until(lambda: context_of(session_id).vaults == ("GitHub bot",) and context_of(session_id).environment_name, 20)
    context = context_of(session_id)
    assert (context.environment, context.network) == ("shop-sandbox", "network: 2 hosts, package registries")
    assert (context.repositories[0].name, context.metadata["team"]) == ("example/shop", "payments")
    vault_id = Session.objects.get().context.vault_ids[0]
    validate(beta.BetaManagedAgentsVault, sdk.vaults.with_raw_response.retrieve(vault_id).http_response.json())


def test_a_server_that_refuses_the_routes_leaves_names_unknown_and_raises_no_banner(refusing, rig):
    session_id = rig.sim.play("code_review")
    rig.start()
    until(lambda: [each for each in rig.sim.received if "/vaults/" in each.path and each.status == 403], 20)
    context = context_of(session_id)
    assert (context.environment_name, context.network, context.vaults[0][:4]) == (None, "network unknown", "vlt_")
    assert len(rig.requests_to("GET", "/environments")) <= 2
    assert not Workspace.get().problem
