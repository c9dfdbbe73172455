import base64
import hashlib
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import flask
import jwt
import pytest
import requests
from authlib.jose import RSAKey
from django.contrib.sessions.models import Session as Login
from django.test import Client
from django.utils import timezone

from dashboard.actions.access import people
from dashboard.actions.access.people import COMMAND_LINE
from dashboard.actions.errors import ActionError
from dashboard.store.models import AuditEntry, Group, User
from tests.support.provider import Provider
from tests.support.server import PASSWORD

pytestmark = [pytest.mark.django_db, pytest.mark.slow]


@pytest.fixture(scope="module")
def running_provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(autouse=True)
def provider(running_provider, settings):
    for name, value in running_provider.settings.items():
        setattr(settings, name, value)
    settings.THREADBOARD_OIDC_ROLES = [("admin", "platform"), ("approver", "on-call")]
    return running_provider


@pytest.fixture
def sign_on(provider):
    def run(subject="1", next_page="/", **claims):
        provider.set_claims(subject, **{"preferred_username": "temp", **claims})
        client = Client()
        client.reply = client.get(provider.authorize(start(client, next_page), sub=subject))
        return client

    return run


def start(client, next_page="/"):
    return client.get("/oidc/authenticate/", {"next": next_page}).url


def call(token):
    return Client().get("/api/v1/sessions", headers={"Authorization": f"Bearer {token}"})


def test_someone_new_is_told_that_they_have_no_access_until_an_admin_gives_it(sign_on):
    temp = sign_on()
    for address in ("/", "/sessions/", "/audit/", "/account/", "/alerts/waiting/"):
        reply = temp.get(address)
        assert (reply.status_code, "You have no access" in reply.text) == (403, True)
    assert temp.post("/account/tokens/").status_code == 403
    assert temp.get("/api/v1/openapi.json").status_code == 401

    people.change_role(COMMAND_LINE, "sso:temp", "viewer")
    assert temp.get("/").status_code == 200
    assert sign_on().get("/").status_code == 200


def test_a_role_follows_the_claim_in_other_logins_and_in_tokens(sign_on):
    first = sign_on(groups=["on-call", "platform"])
    token = people.add_token(COMMAND_LINE, "sso:temp")
    assert first.get("/people/").status_code == 200
    with pytest.raises(ActionError, match="Change it there"):
        people.change_role(COMMAND_LINE, "sso:temp", "viewer")

    sign_on(groups="on-call")
    assert (first.get("/people/").status_code, people.token_actor(token).role) == (403, "approver")

    sign_on(groups="not-on-call")
    assert (first.get("/").status_code, call(token).status_code) == (403, 401)
    changes = AuditEntry.objects.filter(action="person.role_changed").order_by("number")
    assert [entry.details["role"] for entry in changes] == ["admin", "approver", "no access"]


def test_mapped_groups_follow_the_claim_and_others_are_left_alone(sign_on, settings):
    settings.THREADBOARD_OIDC_GROUPS = [("dba", "databases"), ("dba", "storage"), ("release", "releases")]
    sign_on(groups=["storage"])
    groups = User.objects.get().approval_groups
    groups.add(Group.objects.create(name="by hand"))
    assert {group.name for group in groups.all()} == {"dba", "by hand"}
    sign_on(groups=["releases"])
    assert {group.name for group in groups.all()} == {"release", "by hand"}
    assert AuditEntry.objects.latest("number").details == {"person": "sso:temp", "joined": ["release"], "left": ["dba"]}


@pytest.mark.parametrize(
    ("name", "claims"),
    [("realm.roles", {"realm": {"roles": ["on-call"]}}), ("a.example/roles", {"a.example/roles": ["on-call"]})],
)
def test_a_claim_is_found_by_its_path_or_by_a_name_with_dots(sign_on, settings, name, claims):
    settings.THREADBOARD_OIDC_CLAIM = name
    sign_on(**claims)
    assert User.objects.get().role == "approver"


def test_logins_and_tokens_end_when_the_provider_has_not_vouched_for_a_while(sign_on):
    assert sign_on(groups=["on-call"]).session.get_expiry_age() <= 12 * 3600
    token = people.add_token(COMMAND_LINE, "sso:temp")
    User.objects.update(last_login=timezone.now() - timedelta(days=31))
    assert "has not signed in for 30 days" in call(token).text
    sign_on(groups=["on-call"])
    assert call(token).status_code == 200


def test_people_are_known_by_subject_and_never_by_name_or_email(sign_on):
    people.add_user(COMMAND_LINE, "temp", "admin", PASSWORD)
    sign_on("1")
    sign_on("1", preferred_username="renamed")
    sign_on("2", preferred_username="Temp", email="boss@example.com")
    sign_on("3", email="boss@example.com", email_verified=True)
    people.remove(COMMAND_LINE, "sso:temp")
    sign_on("4")
    sign_on("5", preferred_username="a b\u202e")
    assert dict(User.objects.values_list("subject", "username")) == {
        "": "temp",
        "2": "sso:Temp-2",
        "3": "sso:boss@example.com",
        "4": "sso:temp-3",
        "5": "sso:a-b-",
    }


def test_the_same_subject_at_another_issuer_is_someone_else(sign_on):
    User.objects.create(username="sso:old", role="admin", issuer="https://old.example", subject="1")
    assert sign_on("1").get("/").status_code == 403


def test_a_disabled_person_stays_out_and_nobody_gets_a_password(sign_on):
    temp = sign_on(groups=["on-call"])
    assert temp.post("/account/password/", {"password1": PASSWORD, "password2": PASSWORD}).status_code == 422
    with pytest.raises(ActionError, match="has no password"):
        people.set_password(COMMAND_LINE, "sso:temp", PASSWORD)
    people.disable(COMMAND_LINE, "sso:temp")
    assert "is disabled" in sign_on(groups=["on-call"]).reply.text


def test_each_tab_returns_to_its_own_page_and_never_to_another_site(provider, client):
    addresses = [start(client, page) for page in ("/audit/?a=1", "/rules/", "//other.invalid/")]
    assert [client.get(provider.authorize(each, sub="1")).url for each in addresses] == ["/audit/?a=1", "/rules/", "/"]


def test_a_callback_works_once_and_only_in_the_browser_that_began_it(provider, client):
    callback = provider.authorize(start(client), sub="1")
    assert Client().get(callback).status_code == 400
    assert client.get(callback).status_code == client.get(callback).status_code == 302  # The second is Back.
    client.post("/logout/")
    assert client.get(callback).status_code == 400


def test_an_attempt_is_kept_briefly_and_shortens_no_login(client, settings):
    people.add_user(COMMAND_LINE, "local", "admin", PASSWORD)
    start(client)
    assert Login.objects.get().expire_date <= timezone.now() + timedelta(minutes=30)
    assert client.post("/login/", {"username": "local", "password": PASSWORD}).status_code == 302
    start(client)
    assert client.session.get_expiry_age() == settings.SESSION_COOKIE_AGE


def test_a_refusal_at_the_provider_is_explained(provider, client):
    assert "access_denied" in client.get(provider.authorize(start(client), action="deny")).text


@pytest.fixture
def token_requests(provider, monkeypatch):
    """Records what the token endpoint is sent. `change` replaces claims, and signs again with `key` or the real one."""
    post = requests.post

    def record(url, data, **options):
        reply = post(url, data=data, **options)
        record.sent, record.headers = data, reply.request.headers
        body = reply.json()
        header = jwt.get_unverified_header(body["id_token"])
        claims = jwt.decode(body["id_token"], options={"verify_signature": False}) | record.change
        with provider.app.test_request_context():
            provider.app.preprocess_request()
            key = record.key or flask.g.oidc_provider_mock_storage.jwk
        reply.json = lambda: body | {"id_token": jwt.encode(claims, key.as_pem(is_private=True), headers=header)}
        return reply

    record.change, record.key = {}, None
    monkeypatch.setattr(requests, "post", record)
    return record


def test_the_code_is_exchanged_with_its_pkce_verifier_at_the_public_address(provider, client, settings, token_requests):
    settings.THREADBOARD_URL = "https://threadboard.example"
    address = start(client)
    asked = dict(parse_qsl(urlsplit(address).query))
    assert client.get(f"/oidc/callback/?{urlsplit(provider.authorize(address, sub='1')).query}").status_code == 302
    digest = hashlib.sha256(token_requests.sent["code_verifier"].encode()).digest()
    assert asked["code_challenge"] == base64.urlsafe_b64encode(digest).decode().rstrip("=")
    assert asked["redirect_uri"] == token_requests.sent["redirect_uri"] == "https://threadboard.example/oidc/callback/"


@pytest.mark.parametrize(
    "change",
    [
        {"iss": "https://other.example"},
        {"aud": "other"},
        {"azp": "other"},
        {"exp": 1},
        {"nonce": "x"},
        {"sub": "2"},
        {},
    ],
    ids=lambda change: next(iter(change), "key"),
)
def test_an_id_token_with_a_wrong_claim_or_key_is_refused(sign_on, token_requests, change):
    token_requests.change = change
    token_requests.key = None if change else RSAKey.generate_key(is_private=True)
    assert "cannot be trusted" in sign_on().reply.text
    assert not User.objects.exists()


@pytest.fixture
def described(provider, monkeypatch):
    """The provider's description of itself, which the test may change."""
    get, path = requests.get, "/.well-known/openid-configuration"
    reply = get(provider.url + path, timeout=20)
    description = reply.json()
    reply.json = lambda: description
    monkeypatch.setattr(requests, "get", lambda url, **options: reply if url.endswith(path) else get(url, **options))
    return description


@pytest.mark.parametrize("name", ["authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint"])
def test_a_provider_with_tls_must_use_it_for_every_endpoint(provider, described, settings, client, name):
    plain, secure = described.pop(name), provider.url.replace("http:", "https:")
    described |= {key: url.replace(provider.url, secure) for key, url in described.items() if isinstance(url, str)}
    settings.THREADBOARD_OIDC_ISSUER = secure
    assert client.get("/oidc/authenticate/").status_code == (302 if name == "userinfo_endpoint" else 502)
    described[name] = plain
    assert "without TLS" in client.get("/oidc/authenticate/").text


def test_basic_authentication_form_encodes_the_id_and_the_secret(sign_on, described, settings, token_requests):
    described["token_endpoint_auth_methods_supported"] = ["client_secret_basic"]
    settings.THREADBOARD_OIDC_CLIENT_ID, settings.THREADBOARD_OIDC_CLIENT_SECRET = "urn:board", "a+b/%41 é"
    assert sign_on().reply.status_code == 302
    credentials = base64.b64decode(token_requests.headers["Authorization"].removeprefix("Basic "))
    assert credentials == b"urn%3Aboard:a%2Bb%2F%2541%20%C3%A9"
    assert (token_requests.sent["client_id"], "client_secret" in token_requests.sent) == ("urn:board", False)


def test_an_authorization_endpoint_keeps_its_own_query(sign_on, described, client):
    described["authorization_endpoint"] += "?p=staff"
    asked = dict(parse_qsl(urlsplit(start(client)).query))
    assert (asked["p"], asked["response_type"]) == ("staff", "code")
    assert sign_on().reply.status_code == 302


def test_a_wrong_issuer_is_named(provider, settings, client):
    settings.THREADBOARD_OIDC_ISSUER = f"{provider.url}/realm"
    assert "HTTP 404" in client.get("/oidc/authenticate/").text


def test_nothing_shows_without_a_provider(settings, client):
    settings.THREADBOARD_OIDC_ISSUER = ""
    assert "sign-on" not in client.get("/login/").text
    assert client.get("/oidc/authenticate/").status_code == client.get("/oidc/callback/").status_code == 404


def test_a_mapping_finds_its_group_in_any_case(sign_on, settings):
    settings.THREADBOARD_OIDC_GROUPS = [("DBA", "databases")]
    Group.objects.create(name="dba")
    sign_on(groups=["databases"])
    assert list(Group.objects.values_list("name", "members__username")) == [("dba", "sso:temp")]
