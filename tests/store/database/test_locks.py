from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from dashboard.store.database.locks import write_when_free
from dashboard.store.database.revisions import revising_one
from dashboard.store.models import Session
from tests.support.events import discover
from tests.support.waiting import until

pytestmark = pytest.mark.django_db(transaction=True)


def test_sessions_that_are_gone_are_left_out():
    discover("sesn_2")
    turns = []
    write_when_free(["sesn_1", "sesn_2", "sesn_3"], turns.append)
    assert turns == [{"sesn_2"}]


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite locks the database, not rows.")
def test_no_session_is_held_while_another_is_waited_for():
    for session_id in ("sesn_1", "sesn_2", "sesn_3"):
        discover(session_id)
    turns = []

    def derive():
        try:
            write_when_free(["sesn_1", "sesn_2", "sesn_3"], turns.append)
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool, revising_one("sesn_2"):
        deriving = pool.submit(derive)
        until(lambda: turns and len(Session.objects.select_for_update(skip_locked=True)) == 3)
    deriving.result()
    assert turns == [{"sesn_1", "sesn_3"}, {"sesn_2"}]
