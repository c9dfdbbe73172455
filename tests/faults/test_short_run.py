import os

import pytest

from tests.faults.run import fault_run

pytestmark = [
    pytest.mark.skipif(bool(os.environ.get("TEST_DATABASE_URL")), reason="The fault run brings its own databases."),
    pytest.mark.timeout(420),
]


@pytest.mark.parametrize("scaled", [False, True], ids=["embedded", "scaled"])
def test_nothing_is_lost_doubled_or_misattributed_under_every_kind_of_fault(browser, tmp_path, scaled):
    assert fault_run(browser, tmp_path, scaled=scaled, seed=1, sessions=6, decisions=36) == []
