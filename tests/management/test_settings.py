import logging
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard.runtime.data_folder import read_secret
from dashboard.runtime.environment import Environment
from dashboard.runtime.logs import SafeFormatter
from tests.support.server import Server


@pytest.fixture
def env_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / ".env"


@pytest.mark.parametrize(
    "text",
    [
        "ANTHROPIC_API_KEY=k1",
        '\ufeffANTHROPIC_API_KEY="k1"\r\n',
        "# mine\n\nexport ANTHROPIC_API_KEY = 'k1'  \n",
        "ANTHROPIC_API_KEY=k1 # staging\nTHREADBOARD_MAX_STREAMS=\n",
    ],
)
def test_the_env_file_is_read_as_people_type_it(env_file, text):
    env_file.write_bytes(text.encode())
    assert Environment.load().header("ANTHROPIC_API_KEY") == "k1"
    assert Environment.load().count("THREADBOARD_MAX_STREAMS", 500, least=0) == 500


@pytest.mark.parametrize(("exported", "used"), [('"shell"', "shell"), ("", "file")])
def test_the_environment_wins_unless_it_is_blank(env_file, monkeypatch, exported, used):
    env_file.write_text("ANTHROPIC_API_KEY=file")
    monkeypatch.setenv("ANTHROPIC_API_KEY", exported)
    assert Environment.load().header("ANTHROPIC_API_KEY") == used


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        ("HTTPS://Board.Test:443/", "https://board.test"),
        ("http://[::1]:8000", "http://[::1]:8000"),
        ("https://bücher.test:80", "https://xn--bcher-kva.test:80"),
    ],
)
def test_the_public_address_is_spelled_as_a_browser_would(typed, origin):
    assert Environment({"URL": typed}).origin("URL") == origin


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ANTHROPIC_API_KEY", "hidden key"),
        ("ANTHROPIC_BASE_URL", "gateway.invalid"),
        ("THREADBOARD_DIALECT", "newest"),
        ("THREADBOARD_READS_PER_MINUTE", "0"),
        ("THREADBOARD_MAX_STREAMS", "many"),
        ("THREADBOARD_PASSWORD_LOGIN", "off"),
        ("THREADBOARD_URL", "https://board.test/path"),
        ("THREADBOARD_URL", "https://board.test:port"),
        ("THREADBOARD_DATA_DIR", f"{os.devnull}/data"),
        ("THREADBOARD_DATA_DIR", "$NO_SUCH_VARIABLE/data"),
        ("SSL_CERT_FILE", "missing.pem"),
        ("SSL_CERT_FILE", os.devnull),
        ("https_proxy", "socks4://me:hidden@proxy.invalid"),
        ("DATABASE_URL", "postgress://user:hidden@db.invalid/name"),
    ],
)
def test_a_bad_value_is_one_line_that_names_the_setting(tmp_path, name, value):
    done = Server(tmp_path, **{name: value}).run("add_token", "anyone")
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert name.upper() in line
    assert "hidden" not in line


def test_a_token_and_a_login_in_the_apis_address_are_refused_together(tmp_path):
    done = Server(tmp_path, ANTHROPIC_AUTH_TOKEN="t", ANTHROPIC_BASE_URL="http://me:hidden@127.0.0.1").run("prune")
    assert (done.returncode, "need the same header" in done.stderr, "hidden" in done.stderr) == (1, True, False)


def test_racing_starts_share_one_private_secret(tmp_path):
    folder = tmp_path / "new" / "data"
    with ThreadPoolExecutor(8) as pool:
        [secret] = set(pool.map(read_secret, [folder] * 8))
    assert secret != read_secret(tmp_path / "other")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, folder / "secret")] == [0o700, 0o600]


def test_a_log_line_holds_no_key_and_no_control_character(settings):
    settings.ANTHROPIC_API_KEY = "sk-hidden"
    record = logging.makeLogRecord({"msg": "got %s", "args": ("sk-hidden\n\x1b[2J\u202e\ud800é",)})
    assert SafeFormatter().format(record).endswith(r"got [key]\n\x1b[2J\u202e\ud800é")


@pytest.mark.parametrize("home", ["$HOME", "${HOME}", "~"])
def test_a_path_may_start_at_the_home_folder(tmp_path, monkeypatch, home):
    monkeypatch.setenv("HOME", str(tmp_path))
    env = Environment({"DIR": f"{home}/tb", "DB": f"sqlite:///{home}/tb"})
    assert str(env.folder("DIR", "")) == env.database("DB", None)["NAME"] == str(tmp_path / "tb")


@pytest.mark.parametrize("password", ["ab/cd", "12/cd", "ab#cd", "ab?cd", "a@b/cd", "/cd", "a/b?c=d"])
def test_a_password_that_breaks_its_url_is_explained(password):
    env = Environment({"DB": f"postgres://tb:{password}@127.0.0.1/tb", "REDIS": f"redis://:{password}@127.0.0.1/0"})
    with pytest.raises(ImproperlyConfigured, match="Percent-encode the password in DB"):
        env.database("DB", None)
    with pytest.raises(ImproperlyConfigured, match="Percent-encode the password in REDIS"):
        env.redis("REDIS")


@pytest.mark.parametrize("url", ["postgres://tb:ab%2Fcd@db:5432/tb", "postgres://tb:a@b@db:5432/tb?user=me@corp"])
def test_a_sound_database_url_is_taken(url):
    assert Environment({"DB": url}).database("DB", None)["NAME"] == "tb"


def test_a_misspelt_name_is_reported_without_its_value(tmp_path):
    (tmp_path / ".env").write_text("THREADBOARD_NOTIFY_URL=json://hidden\nTHREADBOARD_PORTS=8000")
    from_kubernetes = {"THREADBOARD_PORT": "tcp://10.0.0.1:80", "THREADBOARD_WEB_SERVICE_HOST": "10.0.0.1"}
    assert Server(tmp_path, **from_kubernetes).run("doctor").stderr == (
        "THREADBOARD_NOTIFY_URL is not a setting, and is ignored. Did you mean THREADBOARD_NOTIFY_URLS?\n"
    )
