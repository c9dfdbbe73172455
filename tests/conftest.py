import os

from hypothesis import HealthCheck, settings

# Seeded, and free of timing, so that a run fails only for a reason that the next run shows again.
settings.register_profile(
    "threadboard", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("threadboard")


def pytest_collection_modifyitems(config, items):
    """A run on another database leaves out the tests that never touch it; real processes bring their own."""
    if os.environ.get("TEST_DATABASE_URL"):
        config.hook.pytest_deselected(items=[item for item in items if not _uses_database(item)])
        items[:] = filter(_uses_database, items)


def _uses_database(item):
    return bool(item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames))
