import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import OperationalError, ProgrammingError, connection

from dashboard.runtime.environment import Environment
from dashboard.runtime.outages import is_outage


@pytest.mark.parametrize(
    ("lines", "refusal"),
    [
        ("REDIS_URL_FILE=missing", "readable"),
        ("REDIS_URL_FILE=empty", "not empty"),
        ("REDIS_URL_FILE=empty\nREDIS_URL=redis://", "both set"),
    ],
)
def test_a_secret_file_that_cannot_be_meant_is_refused(tmp_path, monkeypatch, lines, refusal):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").write_text("\n")
    (tmp_path / ".env").write_text(lines)
    with pytest.raises(ImproperlyConfigured, match=refusal):
        Environment.load()


@pytest.mark.parametrize("value", ["*", "proxy", "10.0.0.1/8"])
def test_proxies_are_named_by_address(value):
    with pytest.raises(ImproperlyConfigured, match="PROXIES"):
        Environment({"PROXIES": value}).networks("PROXIES", "")


@pytest.mark.django_db
def test_a_wrong_query_is_not_taken_for_an_outage():
    with pytest.raises((OperationalError, ProgrammingError)) as caught, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM no_such_table")
    assert not is_outage(caught.value)


@pytest.mark.parametrize(
    ("values", "refusal"),
    [({"ID": "a"}, "also needs ISSUER"), ({"ID": "a", "ISSUER": "http://login.example"}, "https://")],
)
def test_a_provider_that_is_half_set_or_unencrypted_is_refused(values, refusal):
    with pytest.raises(ImproperlyConfigured, match=refusal):
        Environment(values).issuer("ISSUER", "ID")


def test_a_mapping_is_read_as_people_type_it_and_an_unknown_role_is_refused():
    environment = Environment({"MAP": "Admin = Platform Team,admin=sre,"})
    assert environment.pairs("MAP", "", ["admin"]) == [("admin", "Platform Team"), ("admin", "sre")]
    with pytest.raises(ImproperlyConfigured, match="MAP must look like"):
        environment.pairs("MAP", "", ["viewer"])
