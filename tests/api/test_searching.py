from tests.store.search.test_search import index_all
from tests.support.events import discover, message, store


def test_paging_gives_every_session_whose_title_or_text_matches(api):
    for number in range(7):
        store(f"sesn_{number}", message("hay" if number % 2 else "Edited src/shop/pricing.py"))
    discover("sesn_7", title="Tidy pricing.py")
    index_all()
    pages = api.pages("/sessions", q="pricing.py", limit=2)
    assert [[row["id"][-1] for row in page] for page in pages] == [["7", "6"], ["4", "2"], ["0"]]


def test_a_very_long_query_is_valid(api):
    discover("sesn_1")
    assert api.rows("/sessions", q="x" * 60_000) == []
