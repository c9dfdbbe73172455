import pytest
from django.test import Client

from dashboard.store.models import User
from tests.support.server import PASSWORD

pytestmark = pytest.mark.django_db


def sign_in(name, password=PASSWORD):
    """Who is then signed in, or else the status."""
    reply = Client().post("/login/", {"username": name, "password": password}, follow=True)
    return reply.context["user"].username if reply.redirect_chain else reply.status_code


@pytest.mark.parametrize(("stored", "typed"), [("Temp", "tEMP"), ("Équipe", "équipe")])
def test_letter_case_does_not_matter(stored, typed):
    User.objects.create_user(stored, password=PASSWORD)
    assert sign_in(typed) == stored


def test_every_spelling_counts_towards_one_lockout():
    User.objects.create_user("Temp", password=PASSWORD)
    for name in ("temp", "TEMP", "tEmp", "teMp", "temP"):
        sign_in(name, "guess")
    assert sign_in("Temp") == 429


def test_two_stored_spellings_both_get_in_and_neither_lifts_the_lockout_of_the_other():
    for name in ("temp", "Temp"):
        User.objects.create_user(name, password=PASSWORD)
    assert [sign_in("temp"), sign_in("Temp")] == ["temp", "Temp"]
    for _ in range(5):
        sign_in("Temp", "guess")
        assert sign_in("temp") == "temp"
    assert sign_in("Temp") == 429
