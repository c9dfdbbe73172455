from anthropic.types import beta

from dashboard.simulator.state.deployments import PASSING_ERRORS, PAUSING_ERRORS
from tests.simulator.harness import validate


def test_deployments_and_runs_match_the_sdk_models(api, sim):
    for error in (*PAUSING_ERRORS, *PASSING_ERRORS):
        sim.run_deployment(sim.create_deployment(error), error)
    started = sim.run_deployment(archived := sim.create_deployment("Nightly"), trigger="manual")
    sim.archive_deployment(archived)
    for run in api.rows("/deployment_runs"):
        validate(beta.BetaManagedAgentsDeploymentRun, run)
    for deployment in api.rows("/deployments", include_archived=True):
        validate(beta.BetaManagedAgentsDeployment, deployment)

    client = api.sdk().beta
    assert {each.name for each in client.deployments.list() if each.status == "active"} == set(PASSING_ERRORS)
    assert len(list(client.deployment_runs.list(has_error=True, trigger_type="schedule", limit=5))) == 16
    [run] = client.deployment_runs.list(deployment_id=archived, has_error=False)
    assert run.id == started
    assert [(each.id, each.deployment_id) for each in client.sessions.list(deployment_id=archived)] == [
        (run.session_id, archived)
    ]
