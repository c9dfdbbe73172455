"""Credentials as real files and tools print them, and ordinary text that looks like them."""

import base64

import pytest

from dashboard.trace.secrets import mask, secrets_in
from tests.support.credentials import armoured, github_token, key_body, random_text

RANDOM, HEX = random_text(1, 31) + "7", random_text(1, 40, "0123456789abcdef")
KEY = armoured(key_body())
KEY_LINES = KEY.split("\n")


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("A=1\nSECRET_KEY={}\nB=2", "k#2(x@9!v&z$w8^q)p+3m_r7=t5*y1u-i0o6e4a%s"),
        ("DB_PASSWORD={}\r\n", "Tr0ub4dor&3xyz"),
        ("DB_PASSWORD={} # production", "xK9mP2,vL5;nQ8"),
        ("SECRET_KEY_BASE={}", HEX),
        ("ENCRYPTION_KEY='{}'", HEX),
        ("APP_KEY={}", f"base64:{RANDOM}="),
        ("GITHUB_TOKEN_PROD={}", RANDOM),
        ("origin\thttps://{}@github.com/acme/shop.git (fetch)", HEX),
        ("https://{}:x-oauth-basic@github.com/acme/shop", HEX),
        ("machine github.com login shop password {}", RANDOM),
        ('{{"auths": {{"ghcr.io": {{"auth": "{}"}}}}}}', RANDOM),
        ("client-key-data: {}", base64.b64encode(KEY.encode()).decode()),
        ("- name: DB_PASSWORD\n  value: {}", RANDOM),
        ("mysql -uroot -p{} shop", RANDOM),
        ("CREATE USER shop WITH PASSWORD '{}';", RANDOM),
        ("<password>{}</password>", RANDOM),
        ("**API key:** `{}`", RANDOM),
        ("The password is {}.", RANDOM),
        ("{}… (cut)", github_token()[:30]),
    ],
)
def test_the_whole_credential_is_found(text, secret):
    assert [each.value for each in secrets_in(text.format(secret))] == [secret]


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(KEY_LINES[3:]),
        "\n".join([*KEY_LINES[:2], KEY_LINES[2][:30], "[truncated]", *KEY_LINES[5:]]),
        "\n".join(f"web-1  | {line}" for line in KEY_LINES),
        "\n".join(f"id.pem:{number}:{line}" for number, line in enumerate(KEY_LINES[:5])),
        " +\n".join(f'"{line}\\n"' for line in KEY_LINES),
        "".join(KEY_LINES),
    ],
    ids=["tail", "cut", "log", "grep", "source", "one line"],
)
def test_no_line_of_a_private_key_stays(text):
    assert [line for line in KEY_LINES[1:-1] if line[:16] in mask(text)] == []


@pytest.mark.parametrize(
    "text",
    [
        f"CACHE_KEY={HEX}\nPUBLIC_KEY={RANDOM}\nSECRET_ID={RANDOM}\nSORT_KEY=created_at_2024\nTOKEN_TTL=86400000",
        f"Refresh the token {HEX}, and the token msg_01{RANDOM}",
        f'{{"nextPageToken": "{RANDOM}", "js-token": "^4.0.0-beta", "pad_token": "[PAD_TOKEN]"}}',
        "secret = base64.b64decode\napi_key=self._v2_api_key\ntoken=user?.token",
        "bin/reset_password:12:import os\n/etc/passwd:root:x:0:0",
        "secret: arn:aws:secretsmanager:us-east-1:1234:secret:prod/db",
        "rm -rf old_token=a1b2c3d4/../../shop",
        "ssh://deployment-service-account@localhost",
        f"{armoured('')}\n-----BEGIN CERTIFICATE-----\n{key_body()}\n-----END CERTIFICATE-----",
    ],
)
def test_other_text_stays(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "command", [";./x", "|python3", ";rm x", "&bin/wipe", ";$RUN", "$(id)", ";reboot;a1", ";rm'' x"]
)
def test_a_line_of_an_env_file_hides_no_command(command):
    assert command in mask(f"DB_PASSWORD={RANDOM}{command}")
