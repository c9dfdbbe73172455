import pytest
from django.core.management import call_command

from dashboard.store.models import Alert
from tests.support.events import ask, confirm, store


@pytest.mark.django_db(transaction=True)
@pytest.mark.slow
def test_alerts_that_an_earlier_release_left_unsent_are_sent_and_resolved(desk):
    store("sesn_1", first := ask(), second := ask())
    desk.detector.detect()
    Alert.objects.update(session_id="", detail="")
    Alert.objects.create(destination_id=desk.channel.digest, key="session:1", kind="failed", session_id="sesn_1")
    try:
        call_command("migrate", "store", "0020", verbosity=0)
    finally:
        call_command("migrate", verbosity=0)
    failed, *waiting = desk.deliver()["alerts"]
    assert failed["kind"] == "failed"
    assert [each["url"].split("/")[-2] for each in waiting] == [first["id"], second["id"]]
    store("sesn_1", confirm(first))
    assert [(each["key"], each["status"]) for each in desk.deliver()["alerts"]] == [(waiting[0]["key"], "resolved")]
