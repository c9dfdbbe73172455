import pytest
from django.test import Client

from dashboard.store.models import User


def signed_in(role):
    client = Client()
    client.force_login(User.objects.create_user(role, role=role), "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def approver(db):
    return signed_in("approver")


@pytest.fixture
def viewer(db):
    return signed_in("viewer")
