import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from dashboard.actions.access import people
from dashboard.actions.errors import Conflict
from dashboard.store.models import AuditEntry, User
from dashboard.web.people import sign_in
from tests.support.server import PASSWORD

pytestmark = pytest.mark.django_db


def set_up(client, link, name="admin", password=PASSWORD, again=None):
    return client.post(link, {"username": name, "password1": password, "password2": again or password})


def test_the_setup_link_creates_one_admin_and_signs_in(client):
    link = sign_in.setup_path()
    assert set_up(client, link).url == "/"
    assert client.get("/").status_code == 200
    assert set_up(client, link, "second").status_code == 404
    assert list(User.objects.values_list("username", "role")) == [("admin", "admin")]
    assert AuditEntry.objects.get().details == {"person": "admin", "role": "admin"}


def test_setup_refuses_a_link_that_is_cut_old_or_for_the_demo(client, monkeypatch):
    yesterday = time.time() - 25 * 3600
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: yesterday)
        old = sign_in.setup_path()
    for link in ("/setup/", sign_in.setup_path()[:-1], old, sign_in.demo_path().replace("/demo/", "/setup/")):
        assert set_up(client, link).status_code == 404
    assert not User.objects.exists()


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"password": "short"}, "too short"),
        ({"password": "long enough\0"}, "Null characters"),
        ({"again": "something else"}, "password fields didn"),
        ({"name": "two words"}, "no spaces"),
    ],
)
def test_setup_says_what_to_correct(client, fields, complaint):
    assert complaint in set_up(client, sign_in.setup_path(), **fields).text
    assert not User.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_of_several_racing_setups_one_wins():
    def attempt(number):
        try:
            return people.add_first_admin(f"admin{number}", PASSWORD)
        except Conflict:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        winners = list(filter(None, pool.map(attempt, range(6))))
    assert len(winners) == User.objects.count() == AuditEntry.objects.count() == 1


def test_the_demo_link_signs_in_only_when_whole_and_in_the_demo(client, settings):
    people.ensure_demo_admin()
    assert client.get(sign_in.demo_path()).status_code == 404
    settings.THREADBOARD_DEMO = True
    assert client.get(sign_in.demo_path()[:-1]).status_code == 404
    assert client.get("/").status_code == 302
    assert client.get(sign_in.demo_path(), follow=True).redirect_chain == [("/", 302)]
