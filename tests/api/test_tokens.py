import pytest

from dashboard.store.models import ApiToken, AuditEntry


def test_a_token_is_stored_nowhere(api):
    assert api.token not in str([*ApiToken.objects.values(), *AuditEntry.objects.values()])


@pytest.mark.parametrize(
    "header", ["Bearer", "Bearer ", "Bearer {prefix}", "Bearer {digest}", "Basic {token}", "Bearer é"]
)
def test_only_the_whole_token_is_accepted(api, client, header):
    stored = ApiToken.objects.get()
    header = header.format(prefix=stored.prefix, digest=stored.digest, token=api.token)
    response = client.get("/api/v1/sessions", headers={"Authorization": header})
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


def test_a_token_stops_when_its_owner_is_disabled(api):
    api.owner.is_active = False
    api.owner.save()
    assert api.get("/sessions").status_code == 401


def test_a_login_opens_the_schema_but_no_route(api, client):
    client.force_login(api.owner)
    assert client.get("/api/v1/sessions").status_code == 401
    assert client.get("/api/v1/openapi.json").status_code == 200


def test_the_schema_describes_routes_and_their_fields(api):
    schema = api.get("/openapi.json").json()
    assert "post" in schema["paths"]["/api/v1/sessions/{session_id}/requests/{call_id}/decision"]
    assert "decided_by" in schema["components"]["schemas"]["Request"]["properties"]
