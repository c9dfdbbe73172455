import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.store.database.changes import rows_of_events
from tests.support.events import message, store

pytestmark = pytest.mark.django_db
IDS = st.sampled_from(["sevt_1", "sevt_2", "12", "1e3", "null", 'a"b\\', "%s", "$.a[0]", "{a,b}", "é😀"])
BY_SESSION = st.dictionaries(IDS, st.sets(IDS, max_size=4), max_size=3)


@settings(max_examples=40)
@given(stored=BY_SESSION, asked=BY_SESSION)
def test_an_event_is_found_only_by_its_own_id_under_its_own_session(stored, asked):
    with transaction.atomic():
        for session_id, event_ids in stored.items():
            store(session_id, *(message() | {"id": event_id} for event_id in event_ids))
        wanted = {key: asked.get(key, set()) | set(sorted(stored.get(key, ()))[:1]) for key in stored | asked}
        found = rows_of_events(wanted, ("session_id", "event_id"))
        assert sorted(found) == sorted((key, each) for key in stored for each in stored[key] & wanted[key])
        transaction.set_rollback(True)
