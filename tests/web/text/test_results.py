import html
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.store.models import Event
from dashboard.trace.readable import result_runs, result_text
from dashboard.web.text.results import MAX_COLOURED_RUNS
from dashboard.web.transcript.bodies import MAX_OPENED_BODY_LENGTH
from tests.support.events import ask, call, idle, message, result, store

CASES = Path(__file__).with_name("cases")


def code_of(page):
    return html.unescape(re.sub("<[^>]*>", "", re.search('<div class="code">(.*?)</div>', page, re.DOTALL)[1]))


def body_url(text):
    called = call()
    ended = result(called, text)
    store("sesn_1", called, ended)
    return f"/bodies/{Event.objects.get(event_id=ended['id']).pk}/"


def follow(viewer, page, words):
    return viewer.get(html.unescape(re.search(f'hx-get="([^"]*)">{words}', page)[1])).text


@pytest.mark.parametrize(
    ("case", "event_id", "expected"),
    [
        ("ansi_output", "sevt_ansi2", "FAILED tests/test_tax.py - OverflowError\n"),
        ("ansi_output", "sevt_ansi6", "cart.py: voucher_code\n"),
        ("ansi_output", "sevt_ansi8", "HTTP/1.1 200 OK\nServer: demo\n\n"),
        ("json_result", "sevt_json2", '{\n  "name": "Jürgen",\n  "city": "上海",\n  "log": "started\n    LookupError'),
        (
            "markdown_eats_text",
            "sevt_mark0",
            r"pkg/__init__.py, then delete *.tmp and *.bak in C:\work\.cache and \\nas",
        ),
        ("markdown_eats_text", "sevt_mark2", "src/**/*.pyc and build/**/*.o, keep __pycache__"),
    ],
)
def test_saved_logs_read_as_they_were_meant(viewer, case, event_id, expected):
    store("sesn_1", *map(json.loads, (CASES / f"{case}.jsonl").read_text().splitlines()))
    page = viewer.get(f"/bodies/{Event.objects.get(event_id=event_id).pk}/").text
    assert expected in html.unescape(re.sub("<[^>]*>", "", page))


@pytest.mark.parametrize(
    ("codes", "classes"),
    [
        ("1;31", "ansi-red ansi-bold"),
        ("94", "ansi-blue"),
        ("38;5;46", "ansi-green"),
        ("38;2;255;0;255;4", "ansi-magenta ansi-underline"),
        ("38:2::0:200:200", "ansi-cyan"),
        ("30;40", ""),
        ("38;2;255;255;255;48;5;196", "ansi-on-red"),
        ("8", ""),
        ("1;31;22;39", ""),
        ("38;2", ""),
    ],
)
def test_every_colour_becomes_a_legible_one(codes, classes):
    assert list(result_runs(f"\x1b[{codes}mx")) == [("x", classes)]


@given(st.lists(st.sampled_from(["a", "bc", "defg", "\r", "\n", "\x1b[K", "\x1b[31m", "\x1b[m"]), max_size=25))
def test_output_is_what_a_terminal_leaves(pieces):
    lines, column = [""], 0
    for piece in pieces:
        if piece in "\r\n":
            lines, column = lines + [""] * (piece == "\n"), 0
        elif piece == "\x1b[K":
            lines[-1] = lines[-1][:column]
        elif piece.isalpha():
            lines[-1] = lines[-1][:column] + piece + lines[-1][column + len(piece) :]
            column += len(piece)
    text = "".join(pieces)
    assert result_text(text) == "".join(piece for piece, _ in result_runs(text)) == "\n".join(lines)


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("a ,:[]{}é上😀")
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text("a:é"), inner), max_leaves=10)


@given(st.lists(values, max_size=3), st.sampled_from([None, 1]))
def test_formatting_keeps_the_value(value, indent):
    assert json.loads(result_text(json.dumps(value, indent=indent))) == value


def test_numbers_repeated_keys_and_order_stay_as_written():
    text = '{"b":1.10,"a":[1e400,-0],"b":9007199254740993}\n{}\n'
    assert result_text(text) == '{\n  "b": 1.10,\n  "a": [1e400, -0],\n  "b": 9007199254740993\n}\n{}'


@pytest.mark.parametrize("text", ['{"a": 1', "[1] done", "[1][2]", "{'a': 1}", "[" * 100_000], ids=len)
def test_what_is_not_json_is_left_alone(text):
    assert result_text(text) == text


def test_a_result_makes_no_link_or_markup_and_hides_nothing(viewer):
    page = viewer.get(body_url("\x1b]8;;https://a.invalid\x1b\\<b>\x1b]8;;\x07\x1b[8m secret\x1b]0;title\x07")).text
    assert code_of(page) == "<b> secretU+001B]0;titleU+0007"
    assert "a.invalid" not in page
    assert "<span" not in page


def test_the_exact_text_is_one_click_away(viewer):
    exact = follow(viewer, viewer.get(body_url("old\r\x1b[31mnew")).text, "Exact text")
    assert code_of(exact) == "oldU+000D U+001B[31mnew"
    assert code_of(follow(viewer, exact, "Formatted")) == "new"
    assert "Exact text" not in viewer.get(body_url("plain")).text


@pytest.mark.parametrize("text", ["\x1b[31mab\x1b[0m c\n" * 15_000, json.dumps([{"é": "a\nb"}] * 6_000)], ids=len)
def test_a_long_result_is_formatted_before_it_is_cut(viewer, text):
    start = viewer.get(body_url(text)).text
    whole = follow(viewer, start, "Show all")
    assert code_of(start) == result_text(text)[:MAX_OPENED_BODY_LENGTH]
    assert code_of(whole) == result_text(text)
    assert 0 < whole.count("<span") <= MAX_COLOURED_RUNS


def test_a_card_shows_its_context_as_read_and_its_call_exactly(approver):
    task, called = message("Fix **the** __init__.py", "user.message"), call()
    failed = result(called, "\x1b[31mBroken\x1b[0m build", is_error=True)
    asked = ask(input={"command": "rm x\r\x1b[8mls"})
    store("sesn_1", task, called, failed, asked, idle(asked))
    inbox, session = (re.sub("<[^>]*>", "", approver.get(url).text) for url in ("/", "/sessions/sesn_1/"))
    for page in (inbox, session):
        assert "Fix the __init__.py" in page
        assert "Broken build" in page
        assert "rm xU+000D U+001B[8mls" in page
