import json
from datetime import UTC, datetime, timedelta

import anthropic
import pytest
from django.core.exceptions import ImproperlyConfigured
from standardwebhooks import WebhookVerificationError, webhooks

from dashboard.runtime.environment import Environment
from dashboard.store.models import ReadHint
from dashboard.store.sync import hints
from tests.support.webhooks import PATH, SIGNING_KEY, about, post, signed

BODY = about("sesn_1")
NAME = "ANTHROPIC_WEBHOOK_SIGNING_KEY"


@pytest.fixture(autouse=True)
def switched_on(db, settings):
    settings.ANTHROPIC_WEBHOOK_SIGNING_KEY = SIGNING_KEY


def hinted():
    return sorted(ReadHint.objects.values_list("pk", flat=True))


def signed_ago(minutes):
    return signed(BODY, at=datetime.now(UTC) - timedelta(minutes=minutes))


def with_signature(template):
    headers = signed(BODY)
    return headers | {"webhook-signature": template.format(headers["webhook-signature"])}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (lambda: signed(BODY), 204),
        (lambda: signed_ago(4), 204),
        (lambda: with_signature("v1,b2xk {}"), 204),
        (lambda: signed_ago(6), 401),
        (lambda: signed_ago(-6), 401),
        (lambda: signed(about("sesn_2")), 401),
        (lambda: signed(BODY, key="whsec_" + "A" * 43), 401),
        (lambda: signed(BODY) | {"webhook-id": "whe_2"}, 401),
        (lambda: signed(BODY) | {"webhook-timestamp": "nan"}, 401),
        (lambda: with_signature("é"), 401),
        (dict, 401),
    ],
)
def test_it_accepts_what_the_official_sdk_accepts(headers, status):
    assert post(BODY, headers()).status_code == status
    assert hinted() == (["sesn_1"] if status == 204 else [])
    unwrap = anthropic.Anthropic(api_key="unused", webhook_key=SIGNING_KEY).beta.webhooks.unwrap
    if status == 204:
        assert unwrap(BODY.decode(), headers=headers()).data.session_id == "sesn_1"
    else:
        with pytest.raises(WebhookVerificationError):
            unwrap(BODY.decode(), headers=headers())


@pytest.mark.parametrize("key", [SIGNING_KEY, SIGNING_KEY.rstrip("="), SIGNING_KEY.removeprefix("whsec_")])
def test_a_known_signature_passes_however_the_key_is_written(settings, monkeypatch, key):
    class Then(datetime):
        @classmethod
        def now(cls, tz):
            return datetime.fromtimestamp(1_800_000_000, tz)

    monkeypatch.setattr(webhooks, "datetime", Then)
    settings.ANTHROPIC_WEBHOOK_SIGNING_KEY = Environment({NAME: key}).signing_key(NAME)
    signature = "v1,x2QqIcpho2g46bzlehl4fKY6qXOSS1Q8yPsPNKWkZEw="
    headers = {"Webhook-Id": "whe_1", "Webhook-Timestamp": "1800000000", "Webhook-Signature": signature}
    assert post(b"{}", headers).status_code == 204


@pytest.mark.parametrize("key", ["whsec_", "whsec_c2hvcnQ=", "sk-ant-" + "a" * 40, "whsec_" + "A" * 41])
def test_a_key_that_cannot_be_one_is_refused_by_name(key):
    with pytest.raises(ImproperlyConfigured, match=NAME):
        Environment({NAME: key}).signing_key(NAME)


@pytest.mark.parametrize(
    "body",
    [b"", b"\xff", b"[" * 5000, b"[]", about("agent_1", "agent.updated"), about("../x"), about("\0"), about([1])],
)
def test_a_signed_body_that_names_no_session_is_accepted_and_dropped(body):
    assert (post(body).status_code, hinted()) == (204, [])


def test_the_older_field_names_the_session_too():
    post(json.dumps({"data": {"type": "session.idled", "id": "sesn_1"}}).encode())
    assert hinted() == ["sesn_1"]


def test_it_never_redirects_and_is_off_without_a_key(settings, client):
    assert (client.get(PATH).status_code, post(BODY, path=f"{PATH}/").status_code) == (405, 404)
    settings.ANTHROPIC_WEBHOOK_SIGNING_KEY = ""
    assert (post(BODY).status_code, hinted()) == (404, [])


def test_repeats_are_merged_and_only_the_latest_hints_are_kept(monkeypatch):
    monkeypatch.setattr(hints, "MAX_HINTS", 3)
    for name in "abcaadd":
        post(about(name))
    assert hinted() == ["a", "c", "d"]
