import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from dashboard.actions.access import people
from dashboard.actions.errors import Invalid
from dashboard.store.models import ApiToken, User
from tests.support.clients import signed_in

pytestmark = pytest.mark.django_db


def create(client, **values):
    return re.search(r"tb_[\w-]{48}", client.post("/account/tokens/", {"key": "one", **values}).text)[0]


def api(token):
    return Client(headers={"Authorization": f"Bearer {token}"})


def test_a_token_acts_with_the_lower_of_its_own_role_and_that_of_its_owner():
    token = create(signed_in("admin"), role="approver")
    assert api(token).post("/api/v1/agents", {}, "application/json").status_code == 403
    assert (people.token_actor(token).name, people.token_actor(token).role) == ("admin", "approver")
    User.objects.update(role="viewer")
    assert people.token_actor(token).role == "viewer"


def test_an_expired_token_says_so():
    owner = signed_in("viewer")
    client = api(create(owner, days=7))
    assert client.get("/api/v1/sessions").status_code == 200
    assert (ApiToken.objects.get().expires_at - timezone.now()).days == 6
    ApiToken.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    for reply in (client.get("/api/v1/sessions"), client.get("/metrics")):
        assert (reply.status_code, "expired" in reply.text) == (401, True)
    assert "Expired" in owner.get("/account/").text


@pytest.mark.parametrize("limits", [{"role": "admin"}, {"role": "owner"}, {"days": 0}, {"days": 10**9}])
def test_impossible_limits_are_refused(person, limits):
    with pytest.raises(Invalid):
        people.add_token(people.COMMAND_LINE, person.username, **limits)
