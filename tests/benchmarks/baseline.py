"""An earlier commit, installed in a temporary folder and measured by its own benchmark."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager

_MEASURE = """
import json, sys
from tests.benchmarks import live
name, kind, arguments = json.loads(sys.argv[1])
with live.simulator() as sim:
    print(json.dumps(getattr(live, name)(sim, kind, **arguments) if hasattr(live, name) else {}))
"""


@contextmanager
def installed(commit):
    """Gives a function that runs one measure there. Its figures are empty if the commit has no such measure."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit])
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        subprocess.run(["make", "install"], cwd=folder, stdout=subprocess.DEVNULL, check=True)
        os.sync()  # Or the first run would share the disk with the installation.

        def measure(name, kind, arguments):
            command = [f"{folder}/.venv/bin/python", "-c", _MEASURE, json.dumps([name, kind, arguments])]
            return json.loads(subprocess.check_output(command, cwd=folder))

        yield measure
