import pytest
from django.test import Client

from dashboard.store.models import User
from tests.support.server import PASSWORD

pytestmark = pytest.mark.django_db


def sign_in(name, password=PASSWORD):
    """Who is then signed in, or else the status."""
    reply = Client().post("/login/", {"username": name, "password": password}, follow=True)
    return reply.context["user"].username if reply.redirect_chain else reply.status_code


@pytest.mark.parametrize(("stored", "typed"), [("Dana", "dANA"), ("Émile", "émile")])
def test_letter_case_does_not_matter(stored, typed):
    User.objects.create_user(stored, password=PASSWORD)
    assert sign_in(typed) == stored


def test_every_spelling_counts_towards_one_lockout():
    User.objects.create_user("Dana", password=PASSWORD)
    for name in ("dana", "DANA", "dAna", "daNa", "danA"):
        sign_in(name, "guess")
    assert sign_in("Dana") == 429


def test_two_stored_spellings_both_get_in_and_neither_lifts_the_lockout_of_the_other():
    for name in ("dana", "Dana"):
        User.objects.create_user(name, password=PASSWORD)
    assert [sign_in("dana"), sign_in("Dana")] == ["dana", "Dana"]
    for _ in range(5):
        sign_in("Dana", "guess")
        assert sign_in("dana") == "dana"
    assert sign_in("Dana") == 429
