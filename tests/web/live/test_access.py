import pytest
from asgiref.sync import async_to_sync, sync_to_async
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from dashboard.actions.access import people
from dashboard.runtime import bus
from tests.support.server import Server, submit


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("socket")) as server:
        server.add_user("approver")
        yield server


@pytest.fixture(scope="module")
def cookie(server):
    with server.signed_in("approver") as browser:
        return cookie_of(browser)


def cookie_of(browser):
    return f"threadboard_session={browser.cookies['threadboard_session']}"


def socket(server, origin, cookie="", path="/ws/"):
    return connect(
        f"ws://127.0.0.1:{server.port}{path}", origin=origin, additional_headers={"Cookie": cookie}, proxy=None
    )


@pytest.mark.slow
def test_our_own_page_may_connect(server, cookie):
    with socket(server, server.url, cookie) as live:
        assert live.ping().wait(10)


@pytest.mark.slow
@pytest.mark.parametrize(
    "origin",
    [None, "null", "http://127.0.0.1", "http://127.0.0.1:1", "https://127.0.0.1:{}", "http://other.invalid:{}"],
)
def test_any_other_origin_is_refused(server, cookie, origin):
    with pytest.raises(InvalidStatus, match="403"), socket(server, origin and origin.format(server.port), cookie):
        pass


@pytest.mark.slow
def test_an_unknown_socket_path_is_refused(server, cookie):
    with pytest.raises(InvalidStatus, match="403"), socket(server, server.url, cookie, "/other/"):
        pass


@pytest.mark.slow
def test_a_stranger_is_sent_nothing(server):
    with pytest.raises((InvalidStatus, ConnectionClosed)), socket(server, server.url) as live:
        live.recv(10)


@pytest.mark.slow
def test_signing_out_ends_the_socket_at_once(server):
    with server.signed_in("approver") as browser, socket(server, server.url, cookie_of(browser)) as live:
        submit(browser, "/", action="/logout/")
        with pytest.raises(ConnectionClosed):  # noqa: PT012
            while True:
                live.recv(3)


@pytest.mark.slow
def test_with_a_public_address_only_that_origin_connects(tmp_path):
    with Server(tmp_path) as local:
        local.add_user("approver")
        with local.signed_in("approver") as browser:
            cookie = cookie_of(browser)
    with Server(tmp_path, THREADBOARD_URL="https://Board.test:443/") as public:
        with socket(public, "https://board.test", cookie) as live:
            assert live.ping().wait(10)
        for origin in (public.url, "http://board.test"):
            with pytest.raises(InvalidStatus, match="403"), socket(public, origin, cookie):
                pass


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("change", [people.disable, people.remove])
def test_a_change_to_a_person_makes_sockets_check_again(change):
    people.add_user(people.COMMAND_LINE, "leaver", "viewer", "a long enough password")

    async def hear():
        with bus.wakeup_on(bus.ACCESS) as wakeup:
            await sync_to_async(change)(people.COMMAND_LINE, "leaver")
            return await wakeup.wait(5)

    assert async_to_sync(hear)()
