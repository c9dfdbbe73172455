"""The way to the API, through real proxies and TLS. `api.test` is a name that only those proxies are asked for."""

import asyncio
import ssl
from base64 import b64encode

import pytest
import trustme

from dashboard.runtime import network
from dashboard.simulator import Simulator, SimulatorServer
from dashboard.upstream.bucket import Bucket
from dashboard.upstream.budget import ReadBudget
from dashboard.upstream.client import Client, Connection
from dashboard.upstream.errors import ApiError
from tests.support.proxies import connect_proxy, socks_proxy, tls_front
from tests.support.services import free_port
from tests.upstream.wire import live


@pytest.fixture(autouse=True)
def _plain_network(monkeypatch):
    for name in network.VARIABLES:
        monkeypatch.delenv(name, raising=False)
    network.ssl_context.cache_clear()
    yield
    network.ssl_context.cache_clear()


@pytest.fixture(scope="module")
def company():
    return trustme.CA()


@pytest.fixture(scope="module")
def port(company):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    company.issue_cert("api.test", "127.0.0.1").configure_cert(context)
    with SimulatorServer(Simulator(pace=0)) as api, tls_front(int(api.url.rpartition(":")[2]), context) as port:
        yield port


@pytest.fixture
def trusted(company, monkeypatch):
    with company.cert_pem.tempfile() as file:
        monkeypatch.setenv("SSL_CERT_FILE", file)
        yield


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


def test_loopback_goes_past_the_proxy(port, trusted, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{free_port()}")
    assert sessions_at(f"https://127.0.0.1:{port}") == []


@pytest.mark.parametrize(("proxy", "scheme"), [(connect_proxy, ""), (socks_proxy, "socks5h://")])
def test_the_api_is_reached_through_a_proxy(port, trusted, monkeypatch, proxy, scheme):
    with proxy(port) as proxy_port:
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}127.0.0.1:{proxy_port}")
        monkeypatch.setenv("NO_PROXY", "fd00::/8,10.0.0.0/8")
        assert sessions_at("https://api.test") == []


def test_a_proxy_that_refuses_is_named_without_its_password(port, trusted, monkeypatch):
    with connect_proxy(port, login=b64encode(b"me:right")) as proxy_port:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:right@127.0.0.1:{proxy_port}")
        assert sessions_at("https://api.test") == []
        for scheme, cause in [("http", "answers 407"), ("socks5", "ProxyError")]:
            monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://me:hunter2@127.0.0.1:{proxy_port}")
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
        ("", "[::1]:8001", "api.test"),
    ],
)
def test_no_proxy_takes_names_and_networks(monkeypatch, no_proxy, direct, proxied):
    monkeypatch.setenv("all_proxy", "socks://proxy.test:1080")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert [network.proxy_for(f"https://{host}") for host in (direct, proxied)] == [None, "socks5://proxy.test:1080"]
