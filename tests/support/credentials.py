"""Credentials that are made when the tests run, so that none stands in the repository."""

import base64
import random
import string
import textwrap


def random_text(seed, length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def github_token(seed=0):
    return "ghp_" + random_text(seed, 36)


def anthropic_key(seed=0):
    return "sk-ant-" + "api03-" + random_text(seed, 93) + "AA"


def password(seed=0):
    return random_text(seed, 7) + "7!" + random_text(f"{seed}.", 7)


def key_body(seed=0):
    return "\n".join(textwrap.wrap(base64.b64encode(random.Random(seed).randbytes(400)).decode(), 64))


def armoured(body):
    return "-----BEGIN {0}-----\n{1}\n-----END {0}-----".format("PRIVATE KEY", body)


def samples(seed=0):
    """Each is a kind, a text with `{}` where the credential goes, and the credential."""
    word = random_text(seed, 39) + "7"
    return [
        ("GitHub token", "origin https://{}@github.com/acme/shop.git (fetch)", github_token(seed)),
        ("GitHub token", "GITHUB_TOKEN={}", github_token(seed)),
        ("Anthropic key", "The key is {}.", anthropic_key(seed)),
        ("AWS access key", "id {}", "AKIA" + random_text(seed, 16, string.ascii_uppercase + "234567")),
        ("Slack token", "{}", f"xoxb-{random_text(seed, 12, string.digits)}-123456789012-{word[:24]}"),
        ("Stripe key", "({})", "sk_" + "live_" + word),
        ("JSON web token", "Cookie: id={}; Path=/", f"eyJ{word}.eyJ{word}.{word}"),
        ("password", "postgres://shop:{}@db.internal/shop", password(seed)),
        ("password", "DEBUG=1\nDB_PASSWORD={}\nPORT=80", password(seed)),
        ("password", '{{"password": "{}"}}', password(seed)),
        ("secret", "aws_secret_access_key = {}", word),
        ("token", "curl -H 'Authorization: Bearer {}' localhost", word),
        ("private key", armoured("{}"), key_body(seed)),
    ]
