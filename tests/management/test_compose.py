import psycopg

from dashboard.simulator import Simulator, SimulatorServer
from tests.management.compose import ComposedPostgres, ComposedRedis, Stack, compose
from tests.support.waiting import until


def test_the_file_needs_no_variable_and_publishes_only_on_loopback(tmp_path):
    services = Stack(tmp_path).services
    assert set(compose(tmp_path, "config", "--services").split()) == services.keys() - {"demo"}
    published = {(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())}
    assert published == {("web", "127.0.0.1"), ("demo", "127.0.0.1")}
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["secrets"]


def test_each_installation_makes_its_own_passwords_and_keeps_them(tmp_path_factory):
    one, other = (Stack(tmp_path_factory.mktemp("stack")) for _ in range(2))
    first = one.make_secrets()
    assert one.make_secrets() == first
    passwords = {made[f"{name}-password"] for made in (first, other.make_secrets()) for name in ("postgres", "redis")}
    assert [len(password) for password in passwords] == [48] * 4


def test_the_demo_gets_no_key_and_its_link_signs_in(tmp_path):
    (tmp_path / ".env").write_text("ANTHROPIC_API_KEY=sk-only-for-tests")
    stack = Stack(tmp_path)
    assert "sk-only-for-tests" not in str(stack.services["demo"])
    assert "depends_on" not in stack.services["demo"]
    assert not stack.is_healthy("demo")
    with stack.threadboard("demo") as demo, demo.client() as browser:
        assert stack.is_healthy("demo")
        published = f"http://127.0.0.1:{stack.services['demo']['ports'][0]['published']}"
        assert demo.link.startswith(f"{published}/")
        assert browser.get(demo.link.removeprefix(published)).url.path == "/"


def test_the_services_deliver_a_decision_and_their_health_checks_tell_the_truth(tmp_path):
    sim = Simulator(pace=0, api_key="sim-key")
    with SimulatorServer(sim) as upstream:
        (tmp_path / ".env").write_text(f"ANTHROPIC_API_KEY=sim-key\nANTHROPIC_BASE_URL={upstream.url}\n")
        stack = Stack(tmp_path)
        (tmp_path / ".env").unlink()  # A container gets it only through Compose.
        stack.make_secrets()
        with ComposedPostgres(stack), ComposedRedis(stack):
            with stack.threadboard("web") as web, stack.threadboard("follower"):
                assert stack.is_healthy("web")
                until(lambda: stack.is_healthy("follower"))
                assert web.run("doctor").returncode == 0
                call = sim.ask(session := sim.create_session())
                web.add_user("approver")
                with web.api("approver") as api:
                    decision = f"/sessions/{session}/requests/{call}/decision"
                    until(lambda: api.post(decision, json={"result": "allow"}).is_success, 60)
                until(lambda: sim.replies(session, call))
            assert not stack.is_healthy("web")
            with psycopg.connect((stack.secrets / "database-url").read_text().strip()) as elsewhere:
                elsewhere.execute("INSERT INTO store_follower VALUES ('another', now() + interval '1 hour', 0, '', '')")
            assert not stack.is_healthy("follower")
        assert not stack.is_healthy("postgres")
        assert not stack.is_healthy("redis")
