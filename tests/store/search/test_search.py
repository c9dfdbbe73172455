import base64
import random
import threading

import pytest
from django.db import connection, transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.store import search
from dashboard.store.database.transactions import writing
from dashboard.store.models import Event, Session
from dashboard.store.search import indexing, postgres, sqlite, words
from dashboard.store.search.index import run
from dashboard.store.search.words import Query
from tests.support.events import call, discover, event, message, own_copy, result, store

pytestmark = pytest.mark.django_db


def index_all():
    while search.index_some():
        pass


def found(text):
    index_all()
    return sorted(Session.objects.filter(search.matching(Query(text))).values_list("pk", flat=True))


def marked(text, session_id="sesn_1"):
    hits = search.hits(Query(text), [session_id], 10)[session_id]
    return [[piece.text for piece in hit.snippet if piece.is_match] for hit in hits]


def delete(session_id):
    with writing():
        search.forget(Event.objects.filter(session=session_id).values_list("pk", flat=True))
        Session.objects.filter(pk=session_id).delete()


TEXT = "See /srv/src/shop/pricing.py: apply_coupons() — ОШИБКА в расчёте, Straße. 我们修复了价格错误OK 🎉"


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("src/shop/pricing.py", ["src/shop/pricing.py"]),
        ("pricing.py", ["pricing.py"]),
        ("APPLY_COUPONS", ["apply_coupons"]),
        ('"coupons" see*', ["See", "coupons"]),
        ("ошибка", ["ОШИБКА"]),
        ("РАСЧЕТЕ", ["расчёте"]),
        ("strasse", ["Straße"]),
        ("价格", ["价格"]),
        ("错", ["错"]),
        ("价格错误ok", ["价格错误", "OK"]),
        ("🎉", ["🎉"]),
    ],
)
def test_paths_identifiers_and_words_of_any_script_are_found_and_marked(typed, shown):
    store("sesn_1", message(TEXT))
    store("sesn_2", message("Nothing of the kind"))
    assert found(typed) == ["sesn_1"]
    assert marked(typed) == [shown]


@pytest.mark.parametrize("typed", ["shop.py", "coupons_apply", "格价", "coupons absent", "coupons OR absent", "text"])
def test_every_word_must_be_there_and_joined_words_must_be_neighbours(typed):
    store("sesn_1", message(TEXT))
    assert found(typed) == []


def test_inputs_results_and_errors_of_subagents_are_found_once():
    called = call("grep", {"options": [{"pattern": "needle"}]}, thread="sthr_1")
    store("sesn_1", called, event("session.error", error={"type": "unknown_error", "message": "No needle"}))
    store("sesn_1", own_copy(called), result(called, "a needle"), log="sthr_1")
    assert found("needle") == ["sesn_1"]
    assert marked("needle") == [["needle"]] * 3


def test_a_title_is_found_in_any_case():
    discover("sesn_1", title="Починить Сборку (срочно)")
    assert found("сборку ПОЧИН") == found("(срочно)") == ["sesn_1"]


def test_base64_is_not_indexed():
    data = random.Random(1).randbytes(3000)
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "c2hvcnQ"}}
    for encoded in (base64.b64encode(data), base64.encodebytes(data)):
        content = [image, {"type": "text", "text": f"before {encoded.decode()} after"}]
        assert sorted(words.tokens(words.searchable_text({"content": content})).split()) == ["after", "before"]


def test_both_ends_of_a_huge_body_are_indexed():
    filler = "".join(map(chr, random.Random(1).choices(range(0x20000, 0x2A000), k=words.INDEXED_CHARACTERS)))
    store("sesn_1", message(f"opening {filler} middle {filler} verdict"))
    assert (found("opening verdict"), found("middle")) == (["sesn_1"], [])


ANY_TEXT = st.lists(
    st.text(st.characters(), max_size=6) | st.sampled_from([*"\"'\\*^:&|!()%_-\0\ud800 é价", " NEAR ", "y" * 3000])
).map("".join)


@settings(max_examples=80)
@given(ANY_TEXT)
def test_any_text_is_a_query_that_finds_a_message_of_that_text(text):
    with transaction.atomic():
        said = message(text)
        store("sesn_1", said)
        sessions, query = found(text), Query(text)
        if query.terms and len(text) < 250:
            assert sessions == ["sesn_1"]
            assert len(marked(text)) == 1
        query.snippet(text)
        transaction.set_rollback(True)


def test_a_common_word_finds_the_same_sessions_as_a_rare_one(monkeypatch):
    for number in range(20):
        store(f"sesn_{number:02}", message("usual" if number % 7 else "other"))
    expected = found("usual")
    for module in (sqlite, postgres):
        monkeypatch.setattr(module, "SAMPLE", 15)
    assert found("usual") == expected
    assert len(expected) == 17


def test_the_backlog_shrinks_a_batch_at_a_time(monkeypatch):
    index_all()
    monkeypatch.setattr(indexing, "BATCH_EVENTS", 2)
    store("sesn_1", message(), message(), message())
    assert [(search.index_some(), search.backlog()) for _ in range(2)] == [(True, 1), (False, 0)]


def test_forgotten_text_leaves_the_index():
    store("sesn_1", message("shared zyzzyva"))
    store("sesn_2", message("shared"))
    index_all()
    store("sesn_1", message("zyzzyva, not indexed yet"))
    delete("sesn_1")
    discover("sesn_1")
    assert (found("zyzzyva"), found("shared")) == ([], ["sesn_2"])
    if connection.vendor == "sqlite":
        assert not any(b"zzyva" in block for (block,) in run("SELECT block FROM search_entry_data"))


def test_a_batch_that_was_indexed_or_deleted_since_it_was_read_is_left_out():
    store("sesn_1", message("needle"))
    store("sesn_2", message("needle"))
    index = indexing.current_index()
    entries, _ = indexing._read_batch(index)
    delete("sesn_2")
    index.add(entries)
    index.add(entries)
    discover("sesn_2")
    assert found("needle") == ["sesn_1"]
    assert marked("needle") == [["needle"]]


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has one writer at a time")
@pytest.mark.django_db(transaction=True)
def test_an_event_that_commits_after_a_later_one_is_indexed():
    def overtake():
        store("sesn_2", message("overtaken"))
        index_all()
        connection.close()

    with transaction.atomic():
        store("sesn_1", message("overtaken"))
        other = threading.Thread(target=overtake)
        other.start()
        other.join()
    assert found("overtaken") == ["sesn_1", "sesn_2"]
    delete("sesn_1")
    delete("sesn_2")


def test_the_description_of_an_outcome_is_found():
    store("sesn_1", event("user.define_outcome", description="Migrate the ledger"))
    assert found("ledger") == ["sesn_1"]
