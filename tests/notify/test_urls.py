import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard.notify.destinations import send_test
from dashboard.runtime.environment import Environment
from tests.notify.receiver import Receiver

MAIL = "mailtos://me:p,w;d@example.com?to=a@example.com,b@example.com"
SLACK = "slack://A/B/C"


def urls(text):
    return Environment({"URLS": text}).secret_urls("URLS")


@pytest.mark.parametrize("separator", [" ", ",", ", ", " , ", ",,", ";", ",\n", '","'])
def test_urls_are_split_where_the_next_one_starts(separator):
    assert urls(separator.join([MAIL, SLACK, MAIL])) == [MAIL, SLACK, MAIL]


@pytest.mark.parametrize("mistyped", ["slack:/A/B/C", "://A/B/C", "my_slack://A/B/C"])
def test_a_mistyped_second_url_is_refused_and_not_joined_to_the_first(mistyped):
    with pytest.raises(ImproperlyConfigured, match="Entry 2"):
        urls(f"json://host/hook,{mistyped}")


def test_two_urls_joined_by_a_comma_each_get_the_message(db, settings, receiver):
    with Receiver() as second:
        settings.THREADBOARD_NOTIFY_URLS = urls(f"{receiver.url},{second.url}")
        assert list(send_test("admin").values()) == ["", ""]
    assert (len(receiver.received), len(second.received)) == (1, 1)


def test_a_slow_destination_is_waited_for_unless_its_url_sets_a_timeout(db, settings, monkeypatch):
    monkeypatch.setattr("apprise.URLBase.socket_read_timeout", 0.05)  # Apprise's 4 s, scaled down.
    with Receiver(delay=0.5) as slow:
        settings.THREADBOARD_NOTIFY_URLS = [slow.url, f"{slow.url}?rto=0.05"]
        assert list(send_test("admin").values()) == ["", "It could not be reached, or did not answer."]
