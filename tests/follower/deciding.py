from dashboard.store.audit import Actor
from dashboard.store.models import AuditEntry
from tests.support.following import in_inbox

APPROVER = Actor("user", "approver", role="admin")
OURS = {"type": "user", "name": "approver"}


def waiting_call(rig, from_child=False, connection=None, **call):
    session_id = rig.followed_session(**(connection or {}))
    thread_id = rig.sim.spawn_thread(session_id, "reviewer") if from_child else None
    in_inbox(call_id := rig.sim.ask(session_id, thread_id, **call))
    return session_id, call_id, thread_id


def outcomes():
    answered = AuditEntry.objects.filter(action="request.answered")
    return [(entry.actor_name, entry.details["result"]) for entry in answered]
