import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from threading import Barrier

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from dashboard.actions.access import people
from dashboard.actions.errors import Conflict
from dashboard.store.audit.verification import verify
from dashboard.store.models import ApiToken, AuditEntry, Submission, User
from tests.support.server import PASSWORD

NEW = "another long phrase"


def twice(password):
    return {"password1": password, "password2": password}


def sign_in(name, password=PASSWORD):
    client = Client()
    client.post("/login/", {"username": name, "password": password})
    return client


def is_in(client):
    return client.get("/account/").status_code == 200


def works(token):
    return Client().get("/api/v1/audit", headers={"Authorization": f"Bearer {token}"}).status_code == 200


def change(client, name, what, **fields):
    return client.post(f"/people/{User.objects.get(username=name).pk}/{what}/", fields)


@pytest.fixture
def oncall(admin):
    admin.post("/people/", {"username": "oncall", "role": "approver", **twice(PASSWORD)})
    return sign_in("oncall")


def new_token(client, **form):
    return re.search(r'data-copy="(tb_[\w-]+)"', client.post("/account/tokens/", form).text)[1]


def test_only_admins_manage_people(oncall):
    assert oncall.get("/people/").status_code == change(oncall, "oncall", "role", role="admin").status_code == 403


def test_each_change_takes_effect_and_stays_in_the_audit_without_a_secret(admin, oncall):
    token = new_token(oncall)
    change(admin, "oncall", "role", role="admin")
    assert oncall.get("/people/").status_code == 200
    change(admin, "oncall", "disable")
    assert not works(token)
    change(admin, "oncall", "enable")
    assert (works(token), is_in(oncall)) == (True, False)
    oncall = sign_in("oncall")
    change(admin, "oncall", "password", **twice(NEW))
    assert (is_in(oncall), is_in(sign_in("oncall", NEW))) == (False, True)
    change(admin, "oncall", f"tokens/{token[:11]}/revoke")
    assert not works(token)
    assert "is removed" in admin.get(change(admin, "oncall", "remove").url).text
    assert [entry.action for entry in AuditEntry.objects.order_by("number")] == [
        *("person.added", "token.added", "person.role_changed", "person.disabled", "person.enabled"),
        *("password.set", "token.revoked", "person.removed"),
    ]
    assert not re.search(f"{token}|{NEW}|{PASSWORD}", str(list(AuditEntry.objects.values())))
    assert verify().number == 8
    assert "Token added by oncall" in admin.get("/audit/?actor=oncall").text


@pytest.mark.parametrize("what", ["role", "disable", "remove"])
def test_the_last_active_admin_stays(admin, what):
    User.objects.create_user("former", password="secret", role="admin", is_active=False)
    User.objects.create_user("invited", role="admin")
    User.objects.create_user("of an earlier provider", role="admin", issuer="https://old.example", subject="1")
    refusal = change(admin, "admin", what, role="viewer")
    assert (refusal.status_code, "last active admin" in refusal.text) == (409, True)
    assert admin.get("/people/").status_code == 200
    assert not AuditEntry.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_of_admins_who_all_leave_at_once_one_stays():
    ways = [people.remove, people.disable, partial(people.change_role, role="viewer")] * 2
    for number in range(len(ways)):
        User.objects.create_user(f"admin{number}", password="secret", role="admin")
    together = Barrier(len(ways))

    def leave(number):
        try:
            together.wait()
            return ways[number](people.COMMAND_LINE, f"admin{number}")
        except Conflict:
            return "stays"
        finally:
            connection.close()

    with ThreadPoolExecutor(len(ways)) as pool:
        assert list(pool.map(leave, range(len(ways)))).count("stays") == 1
    assert User.objects.filter(role="admin", is_active=True).count() == 1
    assert verify().number == len(ways) - 1


@pytest.mark.parametrize(
    ("what", "fields"), [("role", {"role": "owner"}), ("password", twice(NEW)), ("tokens/tb_none/revoke", {})]
)
def test_a_bad_change_is_explained_and_changes_nothing(admin, what, fields):
    assert re.search(r'role="alert" ?>\w', change(admin, "admin", what, **fields).text)
    assert not AuditEntry.objects.exists()


def test_changing_a_password_needs_the_current_one_and_ends_only_the_other_logins(oncall):
    elsewhere = sign_in("oncall")
    assert "is wrong" in oncall.post("/account/password/", {"current": "guess", **twice(NEW)}).text
    assert is_in(elsewhere)
    oncall.post("/account/password/", {"current": PASSWORD, **twice(NEW)})
    assert (is_in(oncall), is_in(elsewhere), is_in(sign_in("oncall", NEW))) == (True, False, True)


def test_a_token_is_shown_once_and_only_its_owner_revokes_it(oncall, viewer):
    token = new_token(oncall)
    assert token not in oncall.get("/account/").text
    assert viewer.post(f"/account/tokens/{token[:11]}/revoke/").status_code == 404
    assert works(token)
    oncall.post(f"/account/tokens/{token[:11]}/revoke/")
    assert not works(token)


def test_guessing_the_current_password_ends_in_a_lockout(oncall):
    guesses = ["guess"] * 5 + [PASSWORD]
    replies = [oncall.post("/account/password/", {"current": guess, **twice(NEW)}) for guess in guesses]
    assert [reply.status_code for reply in replies] == [422] * 4 + [429] * 2
    assert User.objects.get(username="oncall").check_password(PASSWORD)


def test_a_repeated_form_shows_the_one_token_that_it_made_but_not_for_long(oncall):
    token = new_token(oncall, key="first")
    assert (new_token(oncall, key="first"), works(token), ApiToken.objects.count()) == (token, True, 1)
    assert token not in str([*Submission.objects.values(), oncall.session.load(), oncall.cookies])

    ApiToken.objects.update(created_at=timezone.now() - timedelta(minutes=2))
    later = oncall.post("/account/tokens/", {"key": "first"}, follow=True)
    assert (token in later.text, "already created" in later.text, ApiToken.objects.count()) == (False, True, 1)
    assert new_token(oncall, key="second") != token


def test_adding_a_person_twice_with_one_form_says_once_that_she_is_added(admin):
    form = {"username": "dev1", "role": "viewer", "key": "first", **twice(PASSWORD)}
    admin.post("/people/", form)
    assert admin.post("/people/", form, follow=True).text.count("The person is added") == 1
    assert "The person is added" not in admin.get("/people/").text
    assert PASSWORD not in str(list(Submission.objects.values()))
    assert "already someone" in admin.post("/people/", form | {"key": "second"}).text


def test_a_repeated_removal_is_reported_as_done(admin, oncall):
    address = f"/people/{User.objects.get(username='oncall').pk}/remove/"
    assert ["is removed" in admin.post(address, {"key": "first"}, follow=True).text for _ in range(2)] == [True, True]
