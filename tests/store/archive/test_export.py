import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections, transaction
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dashboard.actions import decisions
from dashboard.store.archive import export, markdown
from dashboard.store.ingest import snapshots
from dashboard.store.models import Session, ToolRequest
from tests.store.archive.files import ONCALL, exported, load
from tests.support import events as build
from tests.support.following import in_inbox, request_with
from tests.support.waiting import until

PIECES = ["```", "````\n", "~~~", "\n", "\r", "\0", "\ud800", "\x1b", "<img src=x>", "![a](//b)", "# ", "`", "\\", "я"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
MOVES = ["say", "unstamped", "queued", "ask", "custom", "decide", "answer", "run", "idle", "cost", "archive", "delete"]
STEPS = st.lists(st.tuples(st.sampled_from(MOVES), st.sampled_from([None, "sthr_a", "sthr_b"]), TEXTS), max_size=12)


def play(steps):
    build.store("sesn_1", build.running())
    for move, thread, text in steps:
        waiting = ToolRequest.objects.filter(state="pending", kind="confirmation").first()
        if move == "decide" and waiting:
            decisions.decide(ONCALL, "sesn_1", waiting.call_id, "deny", text)
        elif move == "answer" and (request := ToolRequest.objects.open().filter(kind="confirmation").first()):
            if request.state == "sending":
                ToolRequest.objects.filter(pk=request.pk).update(delivery="accepted", first_sent_at=build.START)
            reply = {name: value for name, value in request.decision.items() if name != "type"}
            build.store("sesn_1", build.confirm(request.call, **reply))
        elif move == "archive":
            build.discover(archived_at=build.START.isoformat(), title=text)
        elif move == "delete":
            snapshots.record_deletion("sesn_1")
        else:
            event = {
                "unstamped": build.message(text, processed_at=None),
                "queued": build.message(text, "user.message", processed_at=None),
                "ask": build.ask(text, {text: text}, thread=thread),
                "custom": build.custom_call(thread=thread),
                "run": build.running(thread, agent_name=text),
                "idle": build.idle(thread=thread),
                "cost": build.event("session.usage", usage={"list_cost": {"amount": str(len(text))}}),
            }.get(move) or build.message(text)
            build.store("sesn_1", event)
            if thread and move != "unstamped":
                build.store("sesn_1", build.own_copy(event), log=thread)


def state(session_id="sesn_1"):
    session = Session.objects.get(pk=session_id)
    answered = session.requests.filter(state="answered")
    return (
        (session.title, session.status, session.cost_cents, session.event_count, session.active_at),
        set(session.threads.values_list("thread_id", "agent_name", "is_child", "status", "cost_cents")),
        {request.call_id: (request.result, request.denial_reason, request.decided_by) for request in answered},
    )


@settings(max_examples=60)
@given(STEPS)
@pytest.mark.django_db
def test_an_export_imports_to_the_same_state_and_exports_to_the_same_file(steps):
    with transaction.atomic():
        play(steps)
        saved, before = exported(), state()
        Session.objects.all().delete()
        load(saved)
        assert (exported(), state()) == (saved, before)
        transaction.set_rollback(True)


def test_a_followed_multi_agent_session_keeps_its_logs_and_its_decider(rig):
    rig.start()
    session_id = rig.sim.play("code_review")
    (call_id,) = rig.sim.waiting(session_id)
    in_inbox(call_id)
    decisions.decide(ONCALL, session_id, call_id, "allow")
    request_with(call_id, answered_here=True)
    rig.until_mirrored(session_id)
    until(Session.objects.filter(state="finished").exists)
    rig.stop()
    saved, before = exported(session_id), state(session_id)
    assert json.loads(saved)["events"] == rig.sim.log(session_id)
    Session.objects.all().delete()
    assert load(saved).state == "finished"
    assert (exported(session_id), state(session_id)) == (saved, before)
    assert ToolRequest.objects.get(call_id=call_id).decided_by == {"type": "user", "name": "oncall"}


def test_an_export_shows_one_moment_and_stops_no_writer(transactional_db):
    build.store("sesn_1", build.message())
    before = exported()
    with export.read_snapshot(), ThreadPoolExecutor(1) as elsewhere:
        session = Session.objects.get()
        elsewhere.submit(build.store, "sesn_1", build.ask()).result(20)
        elsewhere.submit(connections.close_all)
        assert "".join(export.as_json(session)) == before
    assert exported() != before


@settings(max_examples=40)
@given(TEXTS)
@pytest.mark.django_db
def test_no_text_becomes_markup_in_markdown(text):
    with transaction.atomic():
        build.discover(title=f"Title {text}", agent={"name": text})
        call = build.ask(text, {text: f"{text}\n"})
        denial = build.confirm(call, "deny", deny_message=f"No {text}")
        session = build.store("sesn_1", build.message(text), call, denial, build.result(call, text))
        tokens = MarkdownIt().parse("".join(markdown.as_markdown(session)).encode().decode())
        transaction.set_rollback(True)
    kinds = [token.type for token in tokens]
    assert (kinds.count("fence"), kinds.count("heading_open"), kinds.count("html_block")) == (7, 9, 0)
    assert {child.type for token in tokens for child in token.children or []} <= {"text", "strong_open", "strong_close"}
