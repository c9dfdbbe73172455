"""The API, alerts and sign-on, through real proxies and TLS. Only those proxies are asked for the name `api.test`."""

import asyncio
import os
import ssl
from base64 import b64encode
from itertools import chain
from unittest.mock import patch
from urllib.parse import quote

import pytest
import trustme

from dashboard.notify.destinations import send_test
from dashboard.runtime import http, network
from dashboard.runtime.environment import Environment
from dashboard.simulator import Simulator, SimulatorServer
from dashboard.upstream.bucket import Bucket
from dashboard.upstream.budget import ReadBudget
from dashboard.upstream.client import Client, Connection
from dashboard.upstream.errors import ApiError
from dashboard.web.people import oidc
from tests.notify.receiver import Receiver
from tests.support.proxies import answering, connect_proxy, listening, socks_proxy, tls_front
from tests.support.services import free_port
from tests.upstream.wire import live


@pytest.fixture(autouse=True)
def _plain_network():
    network.ssl_context.cache_clear()
    with patch.dict(os.environ):
        for name in (*chain(*network.VARIABLES), "CURL_CA_BUNDLE"):
            os.environ.pop(name, None)
        yield
    network.ssl_context.cache_clear()


@pytest.fixture(scope="module")
def company():
    return trustme.CA()


@pytest.fixture(scope="module")
def context(company):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    company.issue_cert("api.test", "127.0.0.1").configure_cert(context)
    return context


@pytest.fixture(scope="module")
def port(context):
    with SimulatorServer(Simulator(pace=0)) as api, tls_front(int(api.url.rpartition(":")[2]), context) as port:
        yield port


@pytest.fixture
def trusted(company):
    with company.cert_pem.tempfile() as file:
        os.environ["SSL_CERT_FILE"] = file
        yield


@pytest.fixture
def hook_port(context):
    with Receiver() as receiver, tls_front(receiver.server_port, context) as port:
        yield port


@pytest.fixture
def alert(db, settings):
    """Sends a test to a URL, and returns the problem."""

    def send(url):
        settings.THREADBOARD_NOTIFY_URLS = [url]
        [problem] = send_test("admin").values()
        return problem

    return send


def sessions_at(url):
    async def read():
        client = Client(Connection(url, api_key="sim-key"), ReadBudget(Bucket(6000)))
        turns = asyncio.create_task(client.budget.run())
        try:
            return (await client.get("/v1/sessions", live))["data"]
        finally:
            turns.cancel()
            await client.aclose()

    return asyncio.run(read())


def problem_at(url):
    with pytest.raises(ApiError) as caught:
        sessions_at(url)
    assert not caught.value.may_have_arrived
    return str(caught.value)


def test_an_unknown_certificate_is_named(port):
    assert "certificate is not trusted (unable to get local issuer" in problem_at(f"https://127.0.0.1:{port}")


def test_a_certificate_for_another_host_is_named(port, trusted):
    assert "mismatch" in problem_at(f"https://localhost:{port}")


def test_loopback_goes_past_the_proxy(port, trusted):
    os.environ["ALL_PROXY"] = f"http://127.0.0.1:{free_port()}"
    assert sessions_at(f"https://127.0.0.1:{port}") == []


@pytest.mark.parametrize(("proxy", "scheme"), [(connect_proxy, ""), (socks_proxy, "socks5h://")])
def test_the_api_is_reached_through_a_proxy(port, trusted, proxy, scheme):
    with proxy(port) as proxy_port:
        os.environ["HTTPS_PROXY"] = f"{scheme}127.0.0.1:{proxy_port}"
        os.environ["NO_PROXY"] = "fd00::/8,10.0.0.0/8"
        assert sessions_at("https://api.test") == []


@pytest.mark.parametrize(("proxy", "scheme"), [(connect_proxy, "http"), (socks_proxy, "socks5")])
def test_an_unknown_certificate_behind_a_proxy_is_named(port, proxy, scheme):
    with proxy(port) as proxy_port:
        os.environ["HTTPS_PROXY"] = f"{scheme}://127.0.0.1:{proxy_port}"
        assert "certificate is not trusted" in problem_at("https://api.test")


@pytest.mark.parametrize("password", ["p@ss/word", "pä€"])
def test_a_proxy_may_use_tls_and_any_password(port, trusted, context, password):
    with connect_proxy(port, b64encode(f"me:{password}".encode())) as plain, tls_front(plain, context) as proxy_port:
        os.environ["HTTPS_PROXY"] = f"https://me:{quote(password, safe='')}@127.0.0.1:{proxy_port}"
        assert sessions_at("https://api.test") == []


def test_a_socks_proxy_needs_no_port():
    async def port_of_proxy():
        async with http.session_for("https://api.test") as session:
            return session.connector._proxy_port

    os.environ["ALL_PROXY"] = "socks5://proxy.test"
    assert asyncio.run(port_of_proxy()) == 1080


def test_certificates_are_checked_as_by_the_sdk_on_any_python():
    context = network.ssl_context()
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert ssl.VERIFY_X509_STRICT not in context.verify_flags


@pytest.mark.parametrize(("name", "password"), [("me", "p@ss"), ("me", "pä€"), ("zoë", "")])
def test_a_gateways_login_may_be_in_the_address(name, password):
    def gateway(client):
        is_known = b64encode(f"{name}:{password}".encode()) in client.recv(65536)
        client.sendall(b'HTTP/1.1 %d X\r\ncontent-length: 11\r\n\r\n{"data":[]}' % (200 if is_known else 401))

    with listening(gateway) as port:
        assert sessions_at(f"http://{quote(name)}:{quote(password)}@127.0.0.1:{port}") == []


def test_a_proxy_that_refuses_is_named_without_its_password(port, trusted):
    with connect_proxy(port, login=b64encode(b"me:right")) as proxy_port:
        os.environ["HTTPS_PROXY"] = f"http://me:right@127.0.0.1:{proxy_port}"
        assert sessions_at("https://api.test") == []
        for scheme, cause in [("http", "answers 407"), ("socks5", "ProxyError")]:
            os.environ["HTTPS_PROXY"] = f"{scheme}://me:hunter2@127.0.0.1:{proxy_port}"
            problem = problem_at("https://api.test")
            assert (f"proxy 127.0.0.1:{proxy_port}" in problem, cause in problem) == (True, True)
            assert "hunter2" not in problem


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("10.0.0.0/8", "10.1.2.3:8443", "192.0.2.1"),
        ("a.test, fd00::/8", "[fd00::1]", "[2001:db8::1]"),
        (".corp.test", "api.corp.test", "api.notcorp.test"),
        ("*.corp.test other.test", "api.corp.test", "corp.test.example"),
        ("api.test:8443", "api.test:8443", "api.test"),
        ("https://api.corp.test", "api.corp.test", "api.test"),
        ("", "[::1]:8001", "api.test"),
    ],
)
def test_no_proxy_takes_names_and_networks(no_proxy, direct, proxied):
    os.environ |= {"all_proxy": "socks://proxy.test:1080", "no_proxy": no_proxy}
    assert [network.proxy_for(f"https://{host}") for host in (direct, proxied)] == [None, "socks5h://proxy.test:1080"]


@pytest.mark.parametrize("status", [302, 403])
def test_a_proxys_own_page_is_not_blamed_on_the_key(status):
    with answering(status) as port:
        assert "Something answered in place of the API" in problem_at(f"http://127.0.0.1:{port}")


def test_alerts_and_sign_on_name_an_unknown_certificate(hook_port, alert, settings):
    assert "certificate is not trusted" in alert(f"jsons://127.0.0.1:{hook_port}/")
    settings.THREADBOARD_OIDC_ISSUER = f"https://127.0.0.1:{hook_port}"
    with pytest.raises(oidc.ProviderError, match="certificate is not trusted"):
        oidc.discover()


def test_sign_on_trusts_the_same_certificates_as_the_api(port, trusted, settings):
    settings.THREADBOARD_OIDC_ISSUER = f"https://127.0.0.1:{port}"
    with pytest.raises(oidc.ProviderError, match="answered HTTP 4"):
        oidc.discover()
    os.environ["REQUESTS_CA_BUNDLE"] = "missing.pem"
    with pytest.raises(oidc.ProviderError, match=r"missing\.pem"):
        oidc.discover()


def test_a_trusted_certificate_for_another_host_gets_no_alert(hook_port, trusted, alert):
    assert "certificate is not trusted" in alert(f"jsons://localhost:{hook_port}/")


@pytest.mark.parametrize(("proxy", "scheme"), [(connect_proxy, ""), (socks_proxy, "socks://")])
def test_an_alert_goes_through_a_proxy(hook_port, trusted, alert, proxy, scheme):
    with proxy(hook_port) as proxy_port:
        os.environ |= {"HTTPS_PROXY": f"{scheme}127.0.0.1:{proxy_port}", "NO_PROXY": "fd00::/8 *.corp.test"}
        assert alert("jsons://api.test/") == ""


def test_an_alert_to_loopback_goes_past_a_proxy_that_is_down(hook_port, trusted, alert):
    os.environ["ALL_PROXY"] = f"http://127.0.0.1:{free_port()}"
    assert alert(f"jsons://127.0.0.1:{hook_port}/") == ""
    assert "through the proxy" in alert("jsons://api.test/")


@pytest.mark.parametrize("in_file", ["https_proxy", "HTTPS_PROXY"])
@pytest.mark.parametrize("in_environment", ["https_proxy", "HTTPS_PROXY"])
@pytest.mark.parametrize("value", ["", "http://environment.test:1"])
def test_a_proxy_in_the_environment_beats_one_in_the_file_unless_it_is_blank(
    monkeypatch, tmp_path, in_file, in_environment, value
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text(f"{in_file}=http://file.test:1")
    os.environ[in_environment] = value
    Environment.load().apply_network_variables("")
    assert network.proxy_for("https://api.test") == (value or "http://file.test:1")
