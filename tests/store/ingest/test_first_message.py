from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps

from dashboard.store.models import Session
from tests.support.clients import Api
from tests.support.events import discover, event, message, store

S = "sesn_1"


@pytest.fixture(autouse=True)
def untitled(db):
    discover(S, title=None)


def test_an_untitled_session_is_named_by_its_first_message_whichever_arrives_first(viewer):
    first, second = message("Fix the\n build", "user.message"), message("Thanks", "user.message")
    session = store(S, second, message("Done"), first)
    assert "Fix the build" in viewer.get("/sessions/").text
    assert Api("script", "viewer").rows("/sessions")[0]["title"] == ""
    assert "Fix" not in session.name_in_alerts
    assert store(S, event("session.updated", title="Build 7")).name == "Build 7"


def test_a_long_message_is_cut():
    assert store(S, message("x" * 500, "user.message")).name == "x" * 79 + "…"


def test_the_upgrade_names_stored_sessions():
    store(S, message("Hello"), message("Fix the build", "user.message"), message("Thanks", "user.message"))
    Session.objects.update(first_message="", first_message_stamp=0)
    [migration] = Path("dashboard/store/migrations").glob("*_first_message.py")
    import_module(f"dashboard.store.migrations.{migration.stem}").fill_first_messages(apps, None)
    assert Session.objects.get().name == "Fix the build"
