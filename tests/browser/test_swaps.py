"""The swap extension and the socket, fed with messages that the tests choose."""

import pytest
from django.utils.html import format_html
from playwright.sync_api import expect

from dashboard.web.live import swaps
from tests.support.waiting import until


@pytest.fixture
def sockets(page):
    """Opens the list of sessions on sockets that reach no server. Returns those that have subscribed."""
    subscribed = []
    page.route_web_socket("**/ws/", lambda socket: socket.on_message(lambda _: subscribed.append(socket)))
    page.goto("/sessions/")
    until(lambda: page.title() and subscribed)
    page.evaluate("""document.body.insertAdjacentHTML("beforeend", '<table><tbody id="rows"></table><ul id="list">')""")
    return subscribed


def item(name, order):
    return swaps.upsert(format_html('<li id="{0}" data-order="{1}">{0}</li>', name, order), into="list")


def test_one_message_adds_moves_and_removes_elements_of_any_kind(page, sockets):
    row = swaps.upsert(format_html('<tr id="row"><td>{}</td></tr>', "cell"), into="rows")
    absent = swaps.morph(format_html('<p id="{0}">{0}</p>', "absent")) + swaps.remove("absent")
    sockets[0].send(item("b", 2) + row + absent + item("a", 1) + item("c", 3))
    expect(page.locator("#list li")).to_have_text(["a", "b", "c"])
    expect(page.locator("#rows > tr > td")).to_have_text("cell")
    sockets[0].send(item("a", 4) + swaps.remove("b") + item("c", 3))
    expect(page.locator("#list li")).to_have_text(["c", "a"])


def test_a_morph_keeps_typed_text_and_focus_and_ignores_older_html(page, sockets):
    def send(change):
        html = format_html('<li id="a" data-change="{0}">Change {0} <input id="typed"></li>', change)
        sockets[0].send(swaps.upsert(html, into="list"))

    send(1)
    page.locator("#typed").fill("half a sentence")
    send(3)
    send(2)
    sockets[0].send(item("last", 1))
    expect(page.locator("#list li")).to_have_text(["Change 3", "last"])
    expect(page.locator("#typed")).to_have_value("half a sentence")
    expect(page.locator("#typed")).to_be_focused()


def test_text_cannot_end_its_swap_or_start_another(page, sockets):
    text = '</template><p hx-swap-oob="delete:#list"></p>'
    sockets[0].send(swaps.upsert(text, into="list") + item(text, 1))
    expect(page.locator("#list > *")).to_have_text([text])


@pytest.mark.parametrize("code", [1000, 1012, 4400])
def test_a_closed_socket_is_replaced(page, sockets, code):
    sockets[0].close(code=code)
    expect(page.get_by_text("Offline")).to_be_visible()
    until(lambda: page.title() and sockets[-1] is not sockets[0])
    sockets[-1].send(item("a", 1))
    expect(page.locator("#list li")).to_have_text(["a"])


def test_an_outdated_page_reloads(page, sockets):
    sockets[0].close(code=4409)
    expect(page.locator("#list")).to_have_count(0)
