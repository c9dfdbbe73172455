"""The simulator's loop, at ten times its speed, through the real follower."""

from dashboard.simulator import Simulator, SimulatorServer
from dashboard.store.models import AttentionItem
from tests.support.following import KEY
from tests.support.waiting import until


def test_the_follower_finds_the_simulators_loop(rig, settings):
    sim = Simulator(api_key=KEY, pace=0.1)
    with SimulatorServer(sim, port=0) as server:
        settings.ANTHROPIC_BASE_URL = server.url
        sim.play("repeating")
        rig.start()
        item = until(AttentionItem.objects.first)
        rig.stop()
    assert item.summary.startswith("test-writer keeps repeating bash “cd /workspace")
