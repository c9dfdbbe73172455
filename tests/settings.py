"""The real settings, read in an empty folder with none of the developer's own values."""

import atexit
import os
import shutil
import tempfile
from contextlib import chdir

for _name in list(os.environ):
    if _name.startswith(("ANTHROPIC_", "THREADBOARD_", "DATABASE_URL", "REDIS_URL")) and "_TEST_" not in _name:
        del os.environ[_name]

_folder = tempfile.mkdtemp(prefix="threadboard-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ["THREADBOARD_DATA_DIR"] = _folder
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")

with chdir(_folder):
    from dashboard.settings import *  # noqa: F403
    from dashboard.settings import DATA_DIR, DATABASES

del os.environ["DATABASE_URL"]

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, because threads cannot share an in-memory database under real locking.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}

# A test that forgets to name its simulator must not reach the real API.
ANTHROPIC_BASE_URL = "simulator://not-set"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
