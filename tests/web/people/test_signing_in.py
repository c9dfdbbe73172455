import re
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from dashboard.actions.access import people
from tests.support.server import PASSWORD

pytestmark = pytest.mark.django_db

PUBLIC = {"/healthz", "/readyz", "/login/", "/logout/", "/setup/", "/demo/", "/api/"}
PUBLIC |= {"/login/link/", "/oidc/authenticate/", "/oidc/callback/", "/webhooks/anthropic"}


def every_path(patterns, prefix="/"):
    for pattern in patterns:
        path = prefix + re.sub("<[^>]+>", "1", str(pattern.pattern))
        yield from every_path(pattern.url_patterns, path) if isinstance(pattern, URLResolver) else [path]


def sign_in(client, name="approver", password=PASSWORD, **fields):
    return client.post("/login/", {"username": name, "password": password, **fields})


def test_every_route_needs_a_login_or_a_token(client):
    paths = set(every_path(get_resolver("dashboard.api.urls").url_patterns))
    assert paths > PUBLIC | {"/", "/api/v1/requests"}
    for path in paths - PUBLIC:
        responses = [client.get(path), client.post(path, headers={"Referer": path}), client.delete(path)]
        if path.startswith(("/api/", "/metrics")):
            assert {response.status_code for response in responses} - {405} == {401}, path
        else:
            assert {response.get("Location") for response in responses} == {f"/login/?next={path}"}, path


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probes_need_no_login(client, path):
    assert client.get(path).status_code == 200


def test_a_signed_out_fragment_sends_the_whole_page_to_sign_in(client):
    response = client.get("/", headers={"HX-Request": "true", "HX-Current-URL": "http://testserver/sessions/?q=a"})
    assert response["HX-Redirect"] == "/login/?next=/sessions/%3Fq%3Da"


@pytest.mark.parametrize(("wanted", "given"), [("/sessions/", "/sessions/"), ("https://elsewhere.invalid/", "/")])
def test_signing_in_returns_only_to_our_own_pages(client, person, wanted, given):
    assert sign_in(client, next=wanted).url == given


def test_a_disabled_person_is_signed_out_and_stays_out(client, person):
    sign_in(client)
    person.is_active = False
    person.save()
    assert client.get("/").status_code == 302
    assert "do not match" in sign_in(client).text


def test_signing_out_takes_a_post(client, person):
    sign_in(client)
    assert client.get("/logout/").status_code == 405
    assert client.get("/").status_code == 200
    client.post("/logout/")
    assert client.get("/").status_code == 302


@pytest.mark.parametrize("name", ["", "\0", "x" * 5000], ids=["empty", "NUL", "long"])
def test_an_impossible_name_is_just_wrong(client, name):
    assert "do not match" in sign_in(client, name).text


def test_guessing_locks_out_one_name_for_a_while(client, person):
    people.add_user(people.COMMAND_LINE, "colleague", "viewer", PASSWORD)
    assert [sign_in(client, password="guess").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    locked = sign_in(client)
    assert locked.status_code == 429
    assert "15 minutes" in locked.text
    assert sign_in(Client(), "colleague").status_code == 302
    assert sign_in(client).status_code == 429
    assert sign_in(Client(REMOTE_ADDR="192.0.2.7")).status_code == 302

    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert sign_in(client).status_code == 302


@pytest.mark.parametrize("path", ["/", "/login/", "/no-such-page/"])
def test_pages_are_neither_cached_nor_open_to_foreign_content(client, path):
    response = client.get(path)
    policy = response["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert set(re.findall(r"(?<=\w )[^;]+", policy)) == {"'none'", "'self'"}
    assert response["Cache-Control"] == "no-store"
    assert response["X-Content-Type-Options"] == "nosniff"
    assert response["Referrer-Policy"] == "same-origin"


@pytest.mark.parametrize(
    ("origin", "status"),
    [("https://board.test", 302), ("http://board.test", 403), ("https://board.test:8443", 403), ("null", 403)],
)
def test_a_form_counts_only_from_the_exact_public_address(settings, person, origin, status):
    settings.THREADBOARD_URL = "https://board.test"
    settings.CSRF_TRUSTED_ORIGINS, settings.ALLOWED_HOSTS = ["https://board.test"], ["board.test"]
    client = Client(enforce_csrf_checks=True, headers={"Host": "board.test", "Origin": origin})
    token = client.get("/login/").context["csrf_token"]
    assert sign_in(client).status_code == 403
    assert sign_in(client, csrfmiddlewaretoken=str(token)).status_code == status


def test_an_unknown_host_is_told_which_setting_to_change(client):
    response = client.get("/login/", headers={"Host": "elsewhere.invalid"})
    assert response.status_code == 400
    assert "THREADBOARD_URL" in response.text
