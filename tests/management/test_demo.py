"""CI runs this file a second time against the built wheel."""

import re

from tests.support.server import Server
from tests.support.waiting import until


def test_the_demo_runs_from_an_empty_folder_and_keeps_its_data(tmp_path):
    with Server(tmp_path, "demo") as demo, demo.client() as browser, demo.api("demo") as api:
        page = browser.get(demo.link)
        assert (page.status_code, page.url.path) == (200, "/")
        assert "simulated" in page.text.lower()
        assert all(name.startswith("threadboard_demo_") for name in browser.cookies)
        assets = re.findall(r'"(/static/[^"]+)"', page.text)
        for asset in map(browser.get, assets):
            assert asset.status_code == 200
            assert asset.headers["X-Content-Type-Options"] == "nosniff"
            assert asset.headers["Cache-Control"] == "max-age=60, public"  # So that an upgrade soon reaches browsers.
        assert browser.get("/static/%2e%2e/settings.py").status_code == 404

        request = until(
            lambda: [r for r in api.get("/requests?state=pending").json()["data"] if r["kind"] == "confirmation"], 60
        )[0]
        assert demo.stop() == 0
        demo.start()
        assert browser.get("/").url.path == "/"
        session = request["session_id"]
        assert api.post(
            f"/sessions/{session}/requests/{request['call_id']}/decision", json={"result": "allow"}
        ).is_success
        answered = f"/requests?state=answered&session_id={session}"
        until(lambda: request["call_id"] in [row["call_id"] for row in api.get(answered).json()["data"]])


def test_the_demo_ignores_the_settings_of_a_real_workspace(tmp_path):
    (tmp_path / ".env").write_text("THREADBOARD_URL=https://board.test\nANTHROPIC_AUTH_TOKEN=not a token")
    real = {"ANTHROPIC_API_KEY": "not a key", "ANTHROPIC_BASE_URL": "nowhere", "DATABASE_URL": "sqlite:///real.sqlite3"}
    with Server(tmp_path, "demo", **real) as demo:
        assert demo.link.startswith(demo.url)
    assert not (tmp_path / "real.sqlite3").exists()
    assert [path.name for path in demo.data_dir.iterdir()] == ["demo"]
