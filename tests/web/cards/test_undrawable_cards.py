import pytest

from dashboard.web.cards import cards
from dashboard.web.inbox.views import InboxCursor, InboxView
from tests.support.events import ask, store


@pytest.mark.parametrize(("step", "approvable"), [("display_input", 1), ("reason_for_asking", 2), ("marks_of", 2)])
def test_a_card_that_fails_to_draw_hides_no_other_and_can_be_denied(approver, monkeypatch, caplog, step, approvable):
    store("sesn_1", ask("bash", {"command": "odd"}))
    store("sesn_2", ask("bash", {"command": "ordinary"}))
    real = getattr(cards, step)

    def fail_on_the_odd_call(*args, **options):
        if "'odd'" in repr(args) or getattr(args[-1], "session_id", "") == "sesn_1":
            raise ValueError("a bug")
        return real(*args, **options)

    monkeypatch.setattr(cards, step, fail_on_the_odd_call)
    view = InboxView(can_decide=True)
    pushed = "".join(view.since(InboxCursor((), 0), view.head()).swaps)
    for html in (approver.get("/").text, pushed):
        assert "ordinary" in html
        assert (html.count('value="deny"'), html.count('value="allow"')) == (2, approvable)
        assert html.count("failed to draw this input") == 2 - approvable
    assert "a bug" in caplog.text
