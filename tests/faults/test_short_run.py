import os
import sys

import pytest

from tests.faults.run import fault_run

pytestmark = [
    pytest.mark.skipif(bool(os.environ.get("TEST_DATABASE_URL")), reason="The fault run brings its own databases."),
    pytest.mark.skipif(sys.platform != "linux", reason="The fault run needs prlimit, which only Linux has."),
    pytest.mark.timeout(600),
]
# Several processes meet these as one does, so the short run saves their time. The full run has them in both set-ups.
SAME_IN_BOTH = (
    "keys refused",
    "slow replies",
    "answers stamped late",
    "early idle events",
    "unknown permissions",
    "lists without data",
)


@pytest.mark.parametrize("scaled", [False, True], ids=["embedded", "scaled"])
def test_nothing_is_lost_doubled_or_misattributed_under_every_kind_of_fault(browser, tmp_path, scaled):
    size = {"sessions": 6, "decisions": 36, "outage_seconds": 8, "leave_out": SAME_IN_BOTH if scaled else ()}
    differences = fault_run(browser, tmp_path, scaled=scaled, seed=1, **size)
    assert not differences, "\n".join(differences)
