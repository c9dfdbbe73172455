import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from dashboard.actions import restores
from dashboard.actions.access import people
from dashboard.actions.access.people import COMMAND_LINE
from dashboard.store.models import AuditEntry, SignInLink, User
from dashboard.web.people import sign_in
from tests.support.clients import signed_in
from tests.support.server import PASSWORD

pytestmark = pytest.mark.django_db

CHOSEN = {"password1": PASSWORD, "password2": PASSWORD, "key": "one"}


@pytest.fixture
def admin():
    return signed_in("admin")


@pytest.fixture
def link(admin):
    return link_on(admin.post("/people/", {"username": "temp", "role": "approver"}, follow=True))


def link_on(page):
    return re.search(r'data-copy="http://testserver([^"]+)"', page.text)[1]


def test_a_link_survives_previews_and_a_weak_password_and_then_works_once(link, client):
    assert Client().head(link).status_code == Client().get(link).status_code == 200
    assert client.post(link, {"password1": "short", "password2": "short"}).status_code == 422
    assert client.post(link, CHOSEN, follow=True).context["user"].username == "temp"
    assert Client().get(link).status_code == Client().post(link, CHOSEN | {"key": "two"}).status_code == 404
    assert User.objects.get(username="temp").check_password(PASSWORD)
    assert link[-20:] not in str([*AuditEntry.objects.values()])


def test_a_double_click_signs_in_but_a_later_repeat_does_not(link, monkeypatch):
    assert [Client().post(link, CHOSEN).url for _ in range(2)] == ["/", "/"]
    assert AuditEntry.objects.filter(action="invitation.accepted").count() == 1
    monkeypatch.setattr(sign_in, "MAX_REPEAT_SECONDS", 0)
    assert Client().post(link, CHOSEN).url == "/login/"


ENDINGS = {
    "expired": lambda: SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1)),
    "disabled for a while": lambda: (people.disable(COMMAND_LINE, "temp"), people.enable(COMMAND_LINE, "temp")),
    "password set": lambda: people.set_password(COMMAND_LINE, "temp", "another long phrase"),
    "removed": lambda: people.remove(COMMAND_LINE, "temp"),
    "restored": lambda: restores.record_restore(COMMAND_LINE),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_link_ends(link, client, ending):
    ENDINGS[ending]()
    assert client.get(link).status_code == client.post(link, CHOSEN).status_code == 404


def test_a_new_link_replaces_the_old_one(link, admin, client):
    new = link_on(admin.post(f"/people/{User.objects.get(username='temp').pk}/invite/", follow=True))
    assert [client.get(each).status_code for each in (link, new, new[:-1])] == [404, 200, 404]


def test_an_admin_cannot_invite_themselves_to_skip_their_current_password(admin):
    assert admin.post(f"/people/{User.objects.get().pk}/invite/").status_code == 422
