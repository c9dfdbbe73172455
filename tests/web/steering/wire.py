"""What the simulator was sent, and a way to store its state with no follower."""

from django.utils import timezone

from dashboard.store.ingest import snapshots
from dashboard.store.sync import progress
from tests.support.events import store


def posts(rig, ending):
    return [got.body for got in rig.requests_to("POST", ending)]


def mirror(rig, session_id):
    snapshots.record_sessions([rig.sim.session(session_id)], timezone.now())
    progress.primary_read(session_id, progress.read_start(session_id), 0)
    store(session_id, *rig.sim.log(session_id))
    snapshots.record_threads(session_id, rig.sim.threads(session_id), timezone.now())
    return session_id


def keyed(api, route, body, key):
    return api.client.post(f"/api/v1{route}", body, content_type="application/json", headers={"Idempotency-Key": key})
