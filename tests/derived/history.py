"""A session with a call of every outcome."""

from dashboard.actions import decisions
from dashboard.store import search
from dashboard.store.audit import Actor
from dashboard.store.models import Delivery, ToolRequest
from tests.support.deriving import catch_up
from tests.support.events import (
    START,
    ask,
    call,
    confirm,
    event,
    idle,
    message,
    own_copy,
    result,
    running,
    store,
    thread_created,
)

S = "sesn_1"


def answer(asked, verdict, **decider):
    """Decides here, and stores the answer as the API's log then has it."""
    decisions.decide(Actor("user", "admin1", role="admin"), S, asked["id"], verdict, "")
    logged = confirm(asked, verdict)
    sent = {"delivery": Delivery.ACCEPTED, "first_sent_at": START, "sent_event_id": logged["id"]}
    ToolRequest.objects.filter(call_id=asked["id"]).update(**sent, **decider)
    store(S, logged, result(asked, is_error=verdict == "deny"))


def store_history():
    """Returns each call's id, by a name for it."""
    store(S, message("Fix it", "user.message"), running(), thread_created("sthr_a"), running("sthr_a"))
    calls = {}
    store(S, read := call("read", {"file_path": "config/prod.yaml"}), result(read))
    store(S, failed := call(input={"command": "make build"}), result(failed, is_error=True))
    store(S, refused := call(permission="deny"), result(refused, is_error=True))
    calls |= {"read": read, "failed": failed, "refused": refused}

    store(S, edit := ask("edit", {"file_path": "config/prod.yaml"}, thread="sthr_a"))
    store(S, own_copy(edit), log="sthr_a")
    answer(edit, "allow")
    store(S, denied := ask(input={"command": "rm -rf build"}))
    answer(denied, "deny")
    store(S, by_rule := ask(input={"command": "git status"}))
    answer(by_rule, "allow", decider_type="rule", decider_name="Git reads")
    store(S, outside := ask(), confirm(outside), result(outside))
    calls |= {"edit": edit, "denied": denied, "by_rule": by_rule, "outside": outside}

    store(S, cut_off := call(), cancelled := ask(), result(cancelled, is_error=True), event("user.interrupt"), idle())
    store(S, running(), waiting := ask(), at_work := call())
    calls |= {"cut_off": cut_off, "cancelled": cancelled, "waiting": waiting, "at_work": at_work}
    settle()
    return {name: each["id"] for name, each in calls.items()}


def settle():
    catch_up()
    while search.index_some():
        pass
