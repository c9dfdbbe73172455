import json
import shutil

import pytest

from tests.support.events import ask, message
from tests.support.server import Server

EVENTS = [message("NUL \0 and half \ud83d", "user.message"), ask()]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("archive")) as server:
        (server.folder / "good.json").write_text(json.dumps(EVENTS))
        (server.folder / "bad.json").write_text("[1]")
        server.imported = server.run("import_session", "bad.json", "good.json", "absent.json")
        server.session_id = server.imported.stdout.strip()
        yield server


def test_importing_prints_ids_and_says_what_happened_to_each_file(server):
    assert server.imported.returncode == 1
    assert server.session_id.startswith("imported_")
    assert server.imported.stderr.splitlines() == [
        "bad.json: Refused. Event 1 must be an object, not a number.",
        "good.json: Imported 2 events.",
        "absent.json: Refused. No such file or directory.",
    ]


def test_a_download_equals_the_commands_export(server):
    server.add_user("oncall", "viewer")
    client = server.signed_in("oncall")
    download = client.get(f"/sessions/{server.session_id}/export.json")
    assert download.headers["Content-Disposition"] == f'attachment; filename="{server.session_id}.json"'
    assert download.text == server.run("export_session", server.session_id).stdout
    assert download.json()["events"] == EVENTS
    assert "Was waiting when saved" in client.get(f"/sessions/{server.session_id}/export.md").text


def test_a_backup_of_a_running_server_restores_and_is_never_overwritten(server, tmp_path):
    assert server.run("backup", "copy.sqlite3").stdout == "copy.sqlite3\n"
    assert "never overwrites" in server.run("backup", "copy.sqlite3").stderr
    restored = Server(tmp_path)
    restored.data_dir.mkdir()
    shutil.copy(server.folder / "copy.sqlite3", restored.data_dir / "threadboard.sqlite3")
    assert json.loads(restored.run("export_session", server.session_id).stdout)["events"] == EVENTS


def test_backup_names_pg_dump_on_postgres(tmp_path):
    pytest.importorskip("psycopg")
    refused = Server(tmp_path, DATABASE_URL=f"postgres:///{tmp_path}/none").run("backup")
    assert (refused.returncode, "pg_dump" in refused.stderr) == (1, True)


def test_prune_says_that_retention_is_off(server):
    assert server.run("prune").stdout.startswith("Retention is off.")
