from tests.support.proxies import strict_reverse_proxy
from tests.support.server import Server
from tests.support.services import free_port
from tests.support.webhooks import SIGNING_KEY

WEBHOOKS = {"ANTHROPIC_WEBHOOK_SIGNING_KEY": SIGNING_KEY}


def doctor(folder, **settings):
    done = Server(folder, **settings).run("doctor")
    assert done.stderr == ""
    assert "hunter2" not in done.stdout
    lines = [line.split(maxsplit=2) for line in done.stdout.splitlines()]
    subjects = [subject for _, subject, _ in lines if subject != "Webhooks"]
    assert subjects == ["Key", "API", "Database", "Redis", "Address", "Alerts"]
    return done.returncode, [verdict for verdict, _, _ in lines], done.stdout


def test_a_sound_set_up_passes_with_one_read(tmp_path, sim, upstream):
    with Server(tmp_path, **WEBHOOKS) as server:
        alerts = f"json://user:hunter2@127.0.0.1:{server.port}/hook"
        settings = upstream | WEBHOOKS | {"THREADBOARD_URL": server.url, "THREADBOARD_NOTIFY_URLS": alerts}
        assert doctor(tmp_path, **settings)[:2] == (0, ["ok"] * 7)
    assert len(sim.received) == 1


def test_a_server_without_the_webhook_key_and_an_api_address_with_its_version_are_named(tmp_path, upstream):
    upstream["ANTHROPIC_BASE_URL"] += "/v1"
    with Server(tmp_path) as server:
        _, verdicts, text = doctor(tmp_path, THREADBOARD_URL=server.url, **upstream | WEBHOOKS)
    assert verdicts == ["ok", "FAILED", "ok", "ok", "ok", "FAILED", "ok"]
    assert all(words in text for words in ("Take /v1 off", "needs this ANTHROPIC_WEBHOOK_SIGNING_KEY"))


def test_a_server_that_is_not_running_yet_is_only_a_warning(tmp_path, upstream):
    Server(tmp_path).add_user("admin", "admin")
    status, verdicts, _ = doctor(tmp_path, THREADBOARD_URL=f"http://127.0.0.1:{free_port()}", **upstream | WEBHOOKS)
    assert (status, verdicts) == (0, ["ok", "ok", "ok", "ok", "warning", "warning", "ok"])


def test_a_dead_database_hides_no_other_check(tmp_path, upstream):
    status, verdicts, text = doctor(
        tmp_path,
        DATABASE_URL=f"postgres://user:hunter2@127.0.0.1:{free_port()}/name",
        REDIS_URL=f"redis://:hunter2@127.0.0.1:{free_port()}",
        THREADBOARD_URL=upstream["ANTHROPIC_BASE_URL"],
        THREADBOARD_NOTIFY_GROUP_URLS="dba=nosuchscheme://hunter2",
        **upstream,
    )
    assert (status, verdicts) == (1, ["ok", "ok", "FAILED", "FAILED", "FAILED", "FAILED"])
    assert "THREADBOARD_NOTIFY_GROUP_URLS" in text


def test_a_refused_key_and_an_address_without_tls_say_what_to_check(tmp_path, upstream):
    address = upstream["ANTHROPIC_BASE_URL"].replace("http:", "https:")
    status, _, text = doctor(tmp_path, **upstream | {"ANTHROPIC_API_KEY": "hunter2", "THREADBOARD_URL": address})
    assert status == 1
    assert all(words in text for words in ("refused the key", "[request-id req_", "certificate"))


def test_no_key_is_a_failure(tmp_path):
    Server(tmp_path).add_user("admin", "admin")
    assert doctor(tmp_path)[:2] == (1, ["FAILED", "warning", "ok", "ok", "ok", "ok"])


def test_a_proxy_that_passes_no_websockets_is_named(tmp_path, upstream):
    with Server(tmp_path) as server, strict_reverse_proxy(server.port) as port:
        status, _, text = doctor(tmp_path, THREADBOARD_URL=f"http://127.0.0.1:{port}", **upstream)
    assert (status, "a WebSocket does not get through" in text) == (1, True)
