from tests.follower.conftest import rig
from tests.web.conftest import approver, viewer

__all__ = ["approver", "rig", "viewer"]
