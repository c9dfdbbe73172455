"""The pages that show a person's own token or invitation mask everything else."""

import html
import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from dashboard.store.models import Follower, Session, User, Workspace
from tests.support.credentials import github_token, samples
from tests.support.events import discover


@pytest.mark.parametrize(("text", "credential"), [each[1:] for each in samples()[:-1]], ids=range(len(samples()) - 1))
def test_the_banner_masks_the_reason_for_a_freeze(api, viewer, text, credential):
    api.post("/freezes", {"reason": text.format(credential)})
    for address in ("/", "/account/", "/alerts/", "/freezes/"):
        page = viewer.get(address).text
        assert "froze" in page
        assert credential not in html.unescape(page), address


def test_the_banner_masks_the_problem_of_a_failing_session(viewer):
    discover()
    Follower.objects.create(alive_until=timezone.now() + timedelta(hours=1))
    Workspace.objects.update_or_create(pk=1, defaults={"synced_at": timezone.now(), "swept_at": timezone.now()})
    Session.objects.update(behind_since=timezone.now(), problem=f"Refused {github_token()}")
    assert "Refused ⟦GitHub token⟧" in viewer.get("/account/").text


def test_a_new_token_and_an_invitation_are_shown_whole(admin):
    def shown(page):
        [(copied, text)] = re.findall(r'data-copy="([^"]+)"[^>]*>([^<]+)<', page.text)
        assert copied == text
        return text

    token = shown(admin.post("/account/tokens/", {"key": "one"}))
    assert Client().get("/api/v1/sessions", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    invited = admin.post("/people/", {"username": "dev1", "role": "viewer"}, follow=True)
    assert Client().get(shown(invited)).status_code == 200
    for address in ("/account/", "/alerts/", "/people/", f"/people/{User.objects.get(username='admin').pk}/"):
        assert "⟦" not in admin.get(address).text + invited.text
