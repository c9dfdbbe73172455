import pytest

from tests.following import Rig


@pytest.fixture
def rig(transactional_db, settings, request):
    """A simulator, and a follower that `rig.start()` sets going. Parametrise it indirectly to choose the dialect."""
    settings.THREADBOARD_READS_PER_MINUTE = 12_000
    with Rig(settings, getattr(request, "param", "current")) as rig:
        yield rig
