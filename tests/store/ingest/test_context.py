from datetime import timedelta
from importlib import import_module
from pkgutil import iter_modules

import pytest
from django.apps import apps

from dashboard.store import migrations
from dashboard.store.models import MetadataPair, Session
from tests.support.events import START, discover, event, store

pytestmark = pytest.mark.django_db


def metadata():
    indexed = dict(MetadataPair.objects.values_list("key", "value"))
    assert Session.objects.get().context.metadata == indexed
    return indexed


def test_the_latest_metadata_wins_whether_an_event_or_the_object_brings_it():
    discover(metadata={"a": "1", "b": "2"})
    store("sesn_1", event("session.updated", metadata={"a": "3"}), event("session.updated", title="t", metadata=None))
    assert metadata() == {"a": "3"}
    discover(metadata={"a": "1", "b": "2"}, title="A list that lags")
    assert metadata() == {"a": "3"}
    discover(metadata={}, updated_at=(START + timedelta(days=9)).isoformat())
    assert metadata() == {}


def test_odd_fields_are_left_out_or_cut():
    odd = {"nul\0": "\ud800" * 600, "number": 1}
    session = discover(metadata=odd, agent={"version": 2**70}, resources=[7], vault_ids="x", environment_id=[])
    assert [(key, len(value)) for key, value in metadata().items()] == [("nul\\u0000", 512)]
    assert (session.agent_version, session.environment_id, session.context.vault_ids) == (None, "", ())


def test_the_upgrade_fills_the_context_from_what_was_stored():
    discover(environment_id="env_1", agent={"id": "agent_1", "version": 2}, metadata={"a": "1"}, vault_ids=["vlt_1"])
    stored = Session.objects.values().get()
    Session.objects.update(environment_id="", agent_id="", agent_version=None, raw_context="{}")
    MetadataPair.objects.all().delete()
    (name,) = (each.name for each in iter_modules(migrations.__path__) if each.name.endswith("fill_session_context"))
    import_module(f"{migrations.__name__}.{name}").fill_contexts(apps, None)
    assert (Session.objects.values().get(), metadata()) == (stored, {"a": "1"})
