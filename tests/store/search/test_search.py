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
from dashboard.store.search import index, indexing, lookup, text
from dashboard.store.search.index import run
from dashboard.store.search.query import Query
from dashboard.store.search.words import indexed_words
from tests.support.events import call, discover, event, message, own_copy, result, store, thread_created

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


def is_on_disk(word):
    blocks = run("SELECT block FROM search_index_data") if connection.vendor == "sqlite" else []
    entries = run("SELECT words FROM search_entry")
    return any(word in block for (block,) in blocks) or any(word.decode() in words for (words,) in entries)


def delete(session_id):
    with writing():
        search.forget(Event.objects.filter(session=session_id).values_list("pk", flat=True))
        Session.objects.filter(pk=session_id).delete()


@pytest.fixture(params=["by the index", "by reading sessions"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(lookup, "MAX_SCANNED_ENTRIES", 0)
    monkeypatch.setattr(lookup.Lookup, "is_common", request.param == "by reading sessions")


TEXT = "See /srv/src/shop/pricing.py: apply_coupons() — ОШИБКА в расчёте, Straße. 我们修复了价格错误OK 🎉"
TEXT += " Commit 9fceb02d0ae598e95dc970b74767f19372d61af8 broke calculateShippingTax.java and parseHTTPHeader;\nsorry"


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
        ("价格错误ok", ["价格错误OK"]),
        ("🎉", ["🎉"]),
        ("9fceb02", ["9fceb02"]),
        ("coupon ошиб", ["coupon", "ОШИБ"]),
        ("shop/pric", ["shop/pric"]),
        ("ShippingTax", ["ShippingTax"]),
        ("shippingtax.java", ["ShippingTax.java"]),
        ("calculateshipping", ["calculateShipping"]),
        ("shipping header", ["Shipping", "Header"]),
        ("httpheader", ["HTTPHeader"]),
        ('"broke calculateShippingTax"', ["broke calculateShippingTax"]),
        ("“parsehttpheader sorry” commit", ["Commit", "parseHTTPHeader; sorry"]),
        ('"commit', ["Commit"]),
    ],
)
def test_paths_identifiers_and_words_of_any_script_are_found_and_marked(either_way, typed, shown):
    store("sesn_1", message(TEXT))
    store("sesn_2", message("Nothing of the kind"))
    assert found(typed) == ["sesn_1"]
    assert marked(typed) == [shown]


@pytest.mark.parametrize(
    "typed",
    [
        "shop.py",
        "coupons_apply",
        "格价",
        "coupons absent",
        "coupons OR absent",
        "text",
        "fceb02",
        "9f",
        "hipping",
        '"coupon"',
        '"commit broke"',
        '"broke commit"',
        '"sorry shippingtax"',
    ],
)
def test_every_word_must_be_there_and_joined_words_must_be_neighbours(either_way, typed):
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
        assert sorted(indexed_words(text.searchable_text({"content": content})).split()) == ["after", "before"]


def test_both_ends_of_a_huge_body_are_indexed():
    filler = "".join(map(chr, random.Random(1).choices(range(0x20000, 0x2A000), k=text.MAX_INDEXED_CHARACTERS)))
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


def test_only_a_word_of_both_old_and_new_sessions_counts_as_common():
    for number in range(20):
        store(f"sesn_{number:02}", message(("usual" if number % 7 else "other") + " early" * (number < 8)))
    assert (len(found("usual")), len(found("early"))) == (17, 8)
    is_common = [lookup.Lookup(indexing.current_index(), Query(word).terms).is_common for word in ("usual", "early")]
    assert is_common == [True, False]


def test_a_phrase_is_found_at_the_end_of_a_long_text_that_repeats_its_words(either_way):
    store("sesn_1", message("no tax " * 9000 + "tax no no"))
    store("sesn_2", message("no tax " * 9000))
    assert found('"tax no no"') == ["sesn_1"]


def test_only_the_first_hits_of_each_session_are_given(either_way):
    said = {session_id: [message("needle") for _ in range(3)] for session_id in ("sesn_1", "sesn_2", "sesn_3")}
    for session_id, events in said.items():
        store(session_id, message("hay"), *events)
    index_all()
    hits = search.hits(Query("needle"), ["sesn_1", "sesn_3"], 2)
    assert {key: [hit.event_id for hit in own] for key, own in hits.items()} == {
        key: [each["id"] for each in said[key][:2]] for key in ("sesn_1", "sesn_3")
    }
    assert Event.objects.filter(search.event_condition(Query("need"))).count() == 9


@pytest.mark.parametrize("event_id", ["sevt_AbC", "e1", "evt:1.2", "01HZX3K9Q8W7", "b7e1c0de-5a4f-4c1b-9d3e"])
def test_an_event_is_found_by_each_form_of_id(event_id):
    store("sesn_1", message())
    store("sesn_2", message() | {"id": event_id})
    assert found(event_id) == ["sesn_2"]


def test_the_id_of_an_event_or_a_thread_finds_it(either_way):
    status, said = event("session.status_running"), message("Hello")
    store("sesn_1", status, thread_created("sthr_01AbC", "reviewer"))
    store("sesn_1", said, log="sthr_01AbC")
    store("sesn_2", message())
    for typed in (status["id"], f" {said['id']} ", "sthr_01AbC"):
        assert found(typed) == ["sesn_1"]
        assert marked(typed) == [[typed.strip()]]
    assert search.hits(Query(said["id"]), ["sesn_1"], 1)["sesn_1"][0].event_id == said["id"]


def test_a_delegation_is_one_hit():
    sent = message("Check the ledger", type="agent.thread_message_sent", to_session_thread_id="sthr_1")
    store("sesn_1", sent)
    store("sesn_1", message("Check the ledger", type="agent.thread_message_received"), log="sthr_1")
    index_all()
    assert [hit.event_id for hit in search.hits(Query("ledger"), ["sesn_1"], 9)["sesn_1"]] == [sent["id"]]


def test_reindexing_hides_the_old_words_at_once_and_then_replaces_them(either_way, monkeypatch):
    store("sesn_1", message("before zyzzyva"))
    index_all()
    store("sesn_2", message("late"))
    read_too_early, _ = indexing._read_batch(indexing.current_index())
    monkeypatch.setattr(text, "readable_text", lambda data, words_only: "masked")
    search.reindex()
    indexing.current_index().add(read_too_early)
    assert not Session.objects.filter(search.matching(Query("zyzzyva"))).exists()
    assert (found("zyzzyva"), found("masked")[0]) == ([], "sesn_1")
    assert not is_on_disk(b"zzyva")


def test_the_backlog_shrinks_a_batch_at_a_time(monkeypatch):
    index_all()
    monkeypatch.setattr(indexing, "BATCH_EVENTS", 2)
    store("sesn_1", message(), message(), message())
    assert [(search.index_some(), search.backlog()) for _ in range(2)] == [(True, 1), (False, 0)]


def test_forgotten_text_leaves_the_index_whatever_its_words_would_be_now(monkeypatch):
    store("sesn_1", message("shared zyzzyva"))
    store("sesn_2", message("shared"))
    index_all()
    store("sesn_1", message("zyzzyva, not indexed yet"))
    with monkeypatch.context() as patched:
        patched.setattr(index, "indexed_words", lambda text: " other words ")
        delete("sesn_1")
    discover("sesn_1")
    assert (found("zyzzyva"), found("shared")) == ([], ["sesn_2"])
    assert not is_on_disk(b"zzyva")


def test_a_batch_that_was_indexed_or_deleted_since_it_was_read_is_left_out():
    store("sesn_1", message("needle"))
    store("sesn_2", message("needle"))
    current = indexing.current_index()
    entries, _ = indexing._read_batch(current)
    delete("sesn_2")
    current.add(entries)
    current.add(entries)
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
