"""Traffic recorded from the real API. It is other people's data, and is kept outside the project."""

import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "recordings"
needs_recordings = pytest.mark.skipif(not FOLDER.is_dir(), reason="the recordings of real traffic are absent")


def sdk_calls(name, method):
    """The payloads of one SDK method in a `.jsonl` recording."""
    lines = [json.loads(line) for line in (FOLDER / name).read_bytes().splitlines() if line]
    return [payload for called, payload in lines if called == f"client.beta.sessions.{method}"]


def sse_frames(name):
    """The data frames of an `.sse` recording, previews included."""
    lines = (FOLDER / name).read_bytes().splitlines()
    return [json.loads(line.removeprefix(b"data:")) for line in lines if line.startswith(b"data:")]
