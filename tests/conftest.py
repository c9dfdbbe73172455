import gc
import os

import pytest
from django.db import connection
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from dashboard.management.tuning import collect_garbage_less_often
from dashboard.store import search
from dashboard.store.search.index import run
from tests.support.clients import Api, signed_in
from tests.support.following import Rig

# Seeded, and free of timing, so that a run fails only for a reason that the next run shows again.
hypothesis_settings.register_profile(
    "threadboard", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("threadboard")
collect_garbage_less_often()


SLOW_PACKAGES = tuple(f"tests/{name}/" for name in ("browser", "faults", "follower", "management", "simulator"))


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.nodeid.startswith(SLOW_PACKAGES) or _commits(item):
            item.add_marker("slow")
    items.sort(key=lambda item: not item.nodeid.startswith("tests/faults/"))  # The longest, so it starts first.
    # A run on another database leaves out the tests that never touch it. Real processes bring their own.
    if os.environ.get("TEST_DATABASE_URL"):
        config.hook.pytest_deselected(items=[item for item in items if not _uses_database(item)])
        items[:] = filter(_uses_database, items)


def pytest_collection_finish():
    gc.freeze()  # Collections need not walk the modules and the tests again.


def _commits(item):
    """These run threads or servers, and every table is emptied after each."""
    marker = item.get_closest_marker("django_db")
    return "transactional_db" in item.fixturenames or bool(marker and marker.kwargs.get("transaction"))


def _uses_database(item):
    return bool(item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames))


@pytest.fixture(autouse=True)
def _empty_search_tables(request):
    """They are not models, so Django leaves in them what earlier tests committed."""
    if _uses_database(request.node):
        request.getfixturevalue("db")
        if connection.vendor == "postgresql":
            run("DELETE FROM search_queue")
        if left := [event_pk for (event_pk,) in run("SELECT event FROM search_entry")]:
            search.forget(left)
            while search.drop_removed_words():
                pass


@pytest.fixture
def rig(transactional_db, settings, request):
    """A simulator, and a follower that `rig.start()` sets going. Parametrise it indirectly to choose the dialect."""
    settings.THREADBOARD_READS_PER_MINUTE = 12_000
    with Rig(settings, getattr(request, "param", "current")) as rig:
        yield rig


@pytest.fixture
def admin(db):
    return signed_in("admin")


@pytest.fixture
def approver(db):
    return signed_in("approver")


@pytest.fixture
def viewer(db):
    return signed_in("viewer")


@pytest.fixture
def api(db):
    return Api("operator", "admin")
