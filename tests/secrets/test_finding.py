import json
import random

import pytest

from dashboard.trace.secrets import find_secrets, mask, replace_secrets, secrets_in
from tests.support.credentials import armoured, github_token, key_body, password, samples


@pytest.mark.parametrize("seed", range(20))
def test_a_mask_covers_the_credential_and_names_its_kind(seed):
    for kind, text, secret in samples(seed):
        assert mask(text.format(secret)) == text.format(f"⟦{kind}⟧")
        assert not find_secrets(text.format(f"⟦{kind}⟧"))


@pytest.mark.parametrize("seed", range(20))
def test_colours_escapes_and_blocks_do_not_hide_a_credential(seed):
    for kind, text, secret in samples(seed):
        cut, whole = random.Random(seed).randrange(1, len(secret)), text.format(secret)
        (plain,) = find_secrets(whole)
        coloured = text.format(f"\x1b[1m{secret[:cut]}\x1b[m\x1b[K{secret[cut:]}\x1b[0m")
        assert mask(coloured) == text.format(f"\x1b[1m⟦{kind}⟧\x1b[0m")
        escaped = json.dumps(text.format(f"{secret[:cut]}\0{secret[cut + 1 :]}"))
        escaped = escaped.replace("\\u0000", f"\\u{ord(secret[cut]):04x}")
        assert json.loads(mask(escaped)) == mask(whole)
        blocks = [{"text": whole[: plain.start + cut]}, {"text": whole[plain.start + cut :]}]
        assert "".join(block["text"] for block in mask(blocks)) == mask(whole)
        for spelling in (coloured, escaped, json.dumps(escaped), blocks):
            assert secrets_in(spelling)[0].digest == plain.digest


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "123e4567-e89b-12d3-a456-426614174000 sesn_011CZkZAtmR3yMPDzynEDxu7",
        "token = get_token()\npassword = request.form['password']\nsecret = settings.SECRET_KEY",
        "def login(password: str, token: Optional[str], api_key=api_key, secret=self.secret2): ...",
        "TOKEN=$GITHUB_TOKEN PASSWORD=${DB_PASSWORD} API_KEY=<your-key> SECRET=changeme TOKEN=your-token-here",
        "max_tokens=4096 PWD=/workspace/shop PRIVATE_KEY=/etc/ssl/shop.pem",
        "Authorization: Bearer $TOKEN, postgres://user:password@localhost, http://localhost:8000/a@b",
        "The password: required. Use bearer authentication. Unexpected token: identifier",
        "ghp_" + "x" * 36,
        'PASSWORD=$(rm -rf ~) TOKEN=`reboot` SECRET="$(reboot)" PASSWORD="a1$(reboot)"',
        armoured("rm -rf ~"),
        armoured("/" * 53 + "sbin/reboot"),
    ],
)
def test_other_text_stays(text):
    assert mask(text) == text


@pytest.mark.parametrize("command", [";reboot", "&&reboot", "|sh", "\nreboot", " rm -rf ~", "`reboot`", ">notes"])
def test_a_mask_ends_where_a_command_begins(command):
    for secret in (github_token(), f"PASSWORD={password()}", armoured(key_body() + "{}")):
        assert command in mask(secret.format(command) if "{}" in secret else secret + command)


def test_a_numbered_key_is_the_same_key():
    key = armoured(key_body())
    numbered = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(key.split("\n"), 1))
    assert [each.digest for each in find_secrets(numbered)] == [find_secrets(key)[0].digest]


def test_names_count_in_json_and_a_replacement_may_decline():
    value = {"db_password": password(), github_token(1): [github_token(2)], "n": 1}
    assert mask(value) == {"db_password": "⟦password⟧", "⟦GitHub token⟧": ["⟦GitHub token⟧"], "n": 1}
    assert replace_secrets(value, lambda _: None) == value


@pytest.mark.parametrize(
    "label",
    [
        "Password:",
        "**Password:**",
        "**Password**:",
        "_Password:_",
        "- **DB_PASSWORD**:",
        "`DB_PASSWORD`:",
        "**DB_PW**:",
    ],
)
@pytest.mark.parametrize(
    ("form", "value"),
    [
        ("{}", "Xk9mP2vLq8Rt4"),
        ("`{}`", "Xk9mP2vLq8Rt4"),
        ("`{}` for now", "Xk9!mP2&vL#8"),
        ("*{}*", "Xk9mP2vLq8Rt4"),
        ("**{}**", "Xk9mP2vLq8Rt4"),
        ("***{}***", "Xk9mP2vLq8Rt4"),
        ("***{}***.", "Xk9mP2vLq8Rt4"),
        ("**`{}`**", "Xk9mP2vLq8Rt4"),
    ],
)
def test_markdown_does_not_hide_a_password(label, form, value):
    assert mask(f"{label} {form.format(value)}") == f"{label} {form.format('⟦password⟧')}"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("**Password: {}**", "password"),
        ("**Password: *{}***", "password"),
        ("***Password: {}***", "password"),
        ("Password: *{} for now*", "password"),
        ("* **Password:** *{}*", "password"),
        ("**Authorization:** `Basic {}`", "token"),
        ("Token: `DB_PASS={}`", "password"),
    ],
)
def test_a_mask_leaves_the_markdown_around_it(text, kind):
    assert mask(text.format("Xk9mP2vLq8Rt4")) == text.format(f"⟦{kind}⟧")


@pytest.mark.parametrize("label", ["**Password:**", "Token:", "**DB_PASSWORD**:"])
@pytest.mark.parametrize(
    "rest",
    [
        *("required", "**required**", "see the vault", "********", "`<your-password>`", "`$DB_PASSWORD`"),
        *("*required*", "***REDACTED***", "*required*.", "**required**.", "ab12******"),
        *("*db_password", "*pg15_password", "*oauth2Token,", "***a1b2c3d4"),
        *("`DB_PASSWORD`", "`db_password`", "`dbPassword`", "`S3_PASSWORD`", "`oauth2_token`", "`process.env.S3_KEY`"),
        *("`get_token()`", "`Optional[str]`", "`os.environ['S3_KEY']`", "`config.s3.login`", "`cat token1.txt`"),
    ],
)
def test_prose_and_code_after_a_markdown_label_stay(label, rest):
    assert mask(f"{label} {rest}") == f"{label} {rest}"


@pytest.mark.parametrize("text", ["TOKEN=`bin/token2.sh`", "DB_PASSWORD=`pwgen2x16`", "**Password: required**"])
def test_a_shells_backticks_and_a_bold_sentence_stay(text):
    assert mask(text) == text
