"""What credentials look like. RE2 matches these, so the time is linear in the text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any

PRIVATE_KEY = "private key"
UNSHAPED_KINDS = ("password", "secret", "token")
"""Known only by the text around them, so they can be any word."""

_DETECT_SECRETS_PLUGINS = {
    "discord.DiscordBotTokenDetector": "Discord token",
    "github_token.GitHubTokenDetector": "GitHub token",
    "gitlab_token.GitLabTokenDetector": "GitLab token",
    "mailchimp.MailchimpDetector": "Mailchimp key",
    "openai.OpenAIDetector": "OpenAI key",
    "pypi_token.PypiTokenDetector": "PyPI token",
    "sendgrid.SendGridDetector": "SendGrid key",
    "slack.SlackDetector": "Slack token",
    "square_oauth.SquareOAuthDetector": "Square secret",
    "stripe.StripeDetector": "Stripe key",
    "telegram_token.TelegramBotTokenDetector": "Telegram token",
}
"""Those whose match is the token itself. The rest also match ordinary words, or take in the text around the token."""

_TOKENS = (
    ("Anthropic key", r"sk-ant-[a-z]+\d\d-[\w-]{20,}|sk-ant-[\w-]{32,}"),
    ("OpenAI key", r"sk-(?:proj|svcacct|admin)-[\w-]{32,}|sk-[A-Za-z0-9]{48}"),
    ("AWS access key", r"(?:A3T[A-Z0-9]|ABIA|ACCA|AKIA|ASIA)[0-9A-Z]{16}\b"),
    ("age key", r"AGE-SECRET-KEY-1[0-9A-Z]{58}"),
    ("DigitalOcean token", r"do[opr]_v1_[0-9a-f]{64}"),
    ("encoded private key", r"LS0tLS1CRUdJTiB(?:QUklWQVRF|SU0EgUFJJVkFUR|FQyBQUklWQVRF|PUEVOU1NI)[A-Za-z0-9+/]{40,}=*"),
    ("GitHub token", r"github_pat_\w{40,}|gh[opsur]_[A-Za-z0-9]{20,}"),
    ("Google key", r"AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w-]{30,}"),
    ("Hugging Face token", r"hf_[A-Za-z0-9]{34,}"),
    ("JSON web token", r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}"),
    ("npm token", r"npm_[A-Za-z0-9]{36}"),
    ("Slack token", r"xapp-\d-[\w-]{30,}"),
    ("Stripe key", r"[rs]k_test_[A-Za-z0-9]{24}"),
    ("Threadboard token", r"tb_[\w-]{40,}"),
    ("Vault token", r"hv[bs]\.[\w-]{24,}"),
    ("webhook secret", r"whsec_[A-Za-z0-9+/]{24,}={0,2}"),
)

_WORD = r"""[^\s"'`\\;&|<>(){}\[\],\x00-\x1f]{6,}"""
_QUOTED = r"""[^\s"'`|<>\\\x00-\x1f]{6,}"""
_NAME = r"password|passwd|passphrase|[_-]pass|_pwd|secret|token|(?:api|access|account|private|secret|signing)[_-]?key"
_ASSIGNED = (
    rf"""(?P<name>(?i:{_NAME}))["']?(?P<sign>[ \t]{{0,40}}(?:=>|:=|=|:)[ \t]{{0,40}})"""
    rf"""(?:["'](?P<quoted>{_QUOTED})["']|["']?(?P<secret>{_WORD}))"""
)
_COLON = r"[*_`]{0,3}:[*_]{0,3}"
"""With Markdown's marks. Backticks count only after a colon: after an equals sign, a shell runs what is in them."""
# The closing quote may be missing at the end of the text, as in a live preview.
_IN_MARKDOWN = (
    rf"""(?P<name>(?i:{_NAME}))(?P<sign>{_COLON}[ \t]{{1,40}})\*{{0,3}}"""
    rf"""(?:["'`](?P<quoted>{_QUOTED})(?:["'`]|$)|["']?(?P<secret>{_WORD}))"""
)
_IN_URL = r"""://[^\s:/@"'`<>]{0,200}:(?P<secret>[^\s/"'`\\;|<>(){}\[\],\x00-\x1f]{3,300})@[\w\[]"""
_AS_URL_USER = r"://(?P<secret>[A-Za-z0-9_-]{20,300})(?::x-oauth-basic|:)?@\w"
# A line of a .env file, which needs no quotes around what a shell would act on.
_ENV_LINE = (
    r"\b(?P<name>[A-Z0-9_]{0,60}(?:_KEY|SECRET|TOKEN|PASS(?:WORD|WD)?|_PW|_AUTH|_SALT)(?:_[A-Z0-9]{1,20}){0,3})"
    rf"(?:=|{_COLON} \*{{0,3}}`?)"
    r"""["']?(?P<secret>[^\s"'`\\<>\x00-\x1f]{8,})(?:["'`]| *(?:[\r\n#]|$))"""
)
# Prose, tables, XML, SQL and the files of netrc, Docker and Kubernetes. Only a random value counts there.
_NEAR_NAME = (
    r"(?:(?i:passw(?:or)?d|pwd|secret(?:string)?|token|api[ _-]?key|[\"_]auth|session_?id|[?&](?:key|sig))"
    r"""(?:[\s"'`*:=|,>\]]| is | str |(?i:value)){1,24}|(?:mysql\w* [^\n]{0,100}?|sshpass )-p ?|/api/webhooks/\d+/)"""
    r"(?P<secret>[A-Za-z0-9][\w+/-]{15,}={0,2})"
)
_IN_HEADER = (
    rf"""(?i:authorization["']?[ \t]*(?:=|{_COLON}(?: `)?)[ \t]*["']?(?:(?:bearer|basic|token) +)?|\bbearer +)"""
    r"(?P<secret>\w[\w.~+/-]{11,}={0,2})"
)
_AFTER_OPTION = (
    rf"""(?:--(?:password|token|api-key) +|curl [^\n]{{0,200}}?(?:-u|--user) +["']?[\w.@-]+:)["']?(?P<secret>{_WORD})"""
)
# Lines of a key may be indented, numbered by the tool that read them, or removed in a diff.
_BREAK = r"\s+(?:\d+[\t:?] *|-)?"
_PEM = (
    rf"-----BEGIN [A-Z0-9 ]{{0,20}}PRIVATE KEY(?: BLOCK)?-----(?:{_BREAK}(?:Proc-Type|DEK-Info|Version|Comment): .*)*"
    rf"{_BREAK}(?P<secret>[A-Za-z0-9+/]{{40,}}={{0,2}}(?:{_BREAK}[A-Za-z0-9+/]{{40,}}={{0,2}})*)"
    rf"(?:{_BREAK}(?P<last>[A-Za-z0-9+/=]{{1,39}})(?:(?:{_BREAK}=\S{{4}})?{_BREAK}\+?-----END|\s*$))?"
)

_PLACEHOLDER = re.compile(
    r"(?i)^(?:[$%<{/~.*?=:-]|\w+://|arn:|\^?\d+\.\d+\.\d|\[\w+\]$|x-oauth-basic|(?:sesn|sevt|sthr|toolu|agent|env|vlt|file)_)|\$[({]|\.\.[./]|\*\*\*|xxxx"
    r"|(?<![a-z])(?:your|example|placeholder|redacted|change[_-]?me|replace[_-]?me|dummy)(?![a-z0-9])"
    r"|^(?:my|the)?[_-]?(?:pass(?:word|wd)?|secret|token|string|required|optional|undefined|disabled|enabled)$"
)
_IDENTIFIER = re.compile(r"[A-Za-z_.-]+\d{0,2}[:.!?]?|[\d.]+")
_ATTRIBUTE = re.compile(r"[a-z_][a-z0-9_]*+(?>\??\.[a-z_][a-z0-9_]*+)++")
_NAME_IN_CODE = re.compile(
    rf"(?>\w++\.)*+(?:[A-Za-z_-]++|[A-Z0-9]++(?>_[A-Z0-9]++)++|[a-z0-9_]+_(?:{_NAME}|key))(?:=[^=].*|[(\[](?:.*[)\]])?)?"
)
"""What prose puts in backticks: a variable, a call, or an assignment, whose value is matched by itself."""
_NOT_SECRET_NAME = re.compile(
    r"PUBLI|CACHE|IDEMPOTENCY|PARTITION|PAGE|GPG|BYPASS"
    r"|_(?:ID|HASH|SHA\d*|COMMIT|NAME|FILE|PATH|DIR|UR[IL]|FINGERPRINT)$"
)
_SECOND_COMMAND = re.compile(
    r"\$[A-Z({]|[;&|]$|[;&|(](?:(?:[a-z._-]{4,}+[\d.]*+|.?sh)(?:[;&|)]|$)|[a-z]{2,3}$|[^;&|(/]*+/)"
)
"""An expansion, or a shell operator before what could be a program's name or path."""
_ARMOUR = re.compile(r"(?P<is_key>-----(?:(?P<begin>BEGIN)|END) [A-Z0-9 ]{0,20}PRIVATE KEY)|-----(?:BEGIN|END) |^|\Z")
_BASE64_RUN = re.compile(r"(?<![\w+/])[A-Za-z0-9+/]{16,}+={0,2}")
_PATH = re.compile(r"//.*//.*//|/(?:s?bin|usr|tmp|etc|home|dev|opt|var)/")


@dataclass(frozen=True)
class Shape:
    pattern: str
    read: Callable[[Any], tuple[str, int, int] | None]
    """Gives the kind and the span of a match's credential, or None if it turns out to be none."""


def _token(kind: str, pattern: str) -> Shape:
    def read(match: Any) -> tuple[str, int, int] | None:
        return (kind, match.start(), match.end()) if len(set(match[0][-16:])) > 2 else None  # Not ghp_xxxx…

    return Shape(pattern, read)


def _in_context(kind: str, pattern: str, *, may_be_word: bool) -> Shape:
    def read(match: Any) -> tuple[str, int, int] | None:
        value = _group(match, "secret")
        is_word = not may_be_word and len(value) < 24 and _IDENTIFIER.fullmatch(value)
        return None if is_word or _PLACEHOLDER.search(value) else (kind, *_span(match, "secret"))

    return Shape(pattern, read)


def _assigned(match: Any) -> tuple[str, int, int] | None:
    group = "quoted" if _group(match, "quoted") else "secret"
    name, sign = _group(match, "name"), _group(match, "sign")
    value, start, end = _without_markdown(match, group)
    is_password = "pass" in name.lower() or "pwd" in name.lower()
    is_code = group == "secret" and (
        match.string[end : end + 1] in (b"(", b"[")
        or (not name.isupper() and _ATTRIBUTE.fullmatch(value))
        or (sign == ":" and ":" in value)  # What grep prints of a file such as /etc/passwd.
    )
    if match.string[max(0, match.start() - 5) : match.start()].lower().endswith((b"page", b"page_")):
        return None
    # The base64 of a key can begin with a slash, as a path does.
    is_base64 = len(value) >= 40 and value.replace("/", "").replace("+", "").isalnum() and not _PATH.search(value)
    if len(value) < (6 if is_password else 8) or is_code or _PLACEHOLDER.search(value.lstrip("/" * is_base64)):
        return None
    if _IDENTIFIER.fullmatch(value):
        is_variable = name.isupper() and sign == "=" and not value.isupper() and (is_password or len(value) >= 12)
        is_literal = is_password and (group == "quoted" or ("=" not in sign and value[-1].isdigit()))
        is_mixed = len(value) >= 20 and value.isalnum() and sum(map(str.isupper, value)) > len(value) / 4
        if not (is_variable or is_literal or is_mixed):
            return None
    return "password" if is_password else "token" if name.lower() == "token" else "secret", start, end


def _without_markdown(match: Any, group: str) -> tuple[str, int, int]:
    """The value and its span, without the stars that end bold or italic text. Empty if it is a name in code."""
    value, (start, _) = _group(match, group), _span(match, group)
    before = match.string[max(0, match.start() - 40) : start]
    stars = _open_stars(before)
    if before.endswith(b"`"):
        value = "" if _NAME_IN_CODE.fullmatch(value) else value
    elif stars and (closed := re.fullmatch(rf"(.*[^*])\*{{{stars}}}[.:!?]?", value)):
        value = closed[1]
    elif before.endswith((b" *", b" ***")) and not is_random(value):  # A pointer, a YAML alias or a hidden start.
        value = ""
    return value, start, start + len(value)


def _open_stars(text: bytes) -> int:
    """How many stars of emphasis the text's last line leaves open. One before a space is a bullet, or closes."""
    opened: list[bytes] = []
    for run in re.finditer(rb"(\*+)(\s?)", text.rpartition(b"\n")[2]):
        if opened[-1:] == [run[1]]:
            opened.pop()
        elif not run[2]:
            opened.append(run[1])
    return sum(map(len, opened))


def is_random(text: str) -> bool:
    """Commit hashes have no capitals, and names in code have few."""
    return sum(map(str.isupper, text)) > len(text) / 6 and not text.isupper() and any(map(str.isdigit, text))


def _near_name(match: Any) -> tuple[str, int, int] | None:
    value, before = _group(match, "secret"), match.string[max(0, match.start() - 5) : match.start()]
    is_id = re.match("[a-z]{2,8}_", value) or b"page" in before.lower()
    if is_id or not is_random(value) or _PLACEHOLDER.search(value):
        return None
    return "password" if re.match(rb"(?i)p|mysql|ssh", match[0]) else "secret", *_span(match, "secret")


def _url_user(match: Any) -> tuple[str, int, int] | None:
    value = _group(match, "secret")
    is_token = is_random(value) or (value.isalnum() and sum(map(str.isdigit, value)) > 3)
    return ("token", *_span(match, "secret")) if is_token else None


def _env_line(match: Any) -> tuple[str, int, int] | None:
    name, (value, start, end) = _group(match, "name"), _without_markdown(match, "secret")
    is_password = "PASS" in name or "_PW" in name
    is_code = re.match(r"[A-Za-z_.]{3,}+\d{0,2}[(\[]|[(\[]", value) or _SECOND_COMMAND.search(value)
    is_word = _IDENTIFIER.fullmatch(value.rstrip(",)")) or not any(map(str.isdigit, value))
    is_name = not is_password and not re.search(r"[^\s_./:-]{16}", value)
    if is_code or is_word or is_name or _NOT_SECRET_NAME.search(name) or _PLACEHOLDER.search(value):
        return None
    return "password" if is_password else "token" if "TOKEN" in name else "secret", start, end


def _key_parts(text: str) -> Iterator[tuple[str, int, int]]:
    """The lines of a private key that was cut, or that has something before each line, as in a log."""
    for before, after in pairwise(_ARMOUR.finditer(text)):
        has_start, has_end = bool(before["begin"]), bool(after["is_key"] and not after["begin"])
        if not (has_start or has_end):
            continue
        start = end = 0
        for run in _BASE64_RUN.finditer(text, before.end(), after.start()):
            follows = end and run.start() - end < 20 and text[end : run.start()].isspace()
            if is_random(run[0]) and (follows or len(run[0]) >= 60 or (has_start and has_end)):
                if end and not follows:
                    yield PRIVATE_KEY, start, end
                start, end = start if follows else run.start(), run.end()
        if end:
            yield PRIVATE_KEY, start, end


def _private_key(match: Any) -> tuple[str, int, int] | None:
    start, end = _span(match, "secret")
    lines = [line for line in _group(match, "secret").split() if len(line) >= 40]
    if any(line.islower() or (_PATH.search(line) and len(set(line)) < 20) for line in lines):
        return None
    last = _group(match, "last")
    is_word = last.replace("/", "").isalpha() and last.islower()
    return PRIVATE_KEY, start, _span(match, "last")[1] if last and not is_word else end


def _group(match: Any, name: str) -> str:
    return (match[match.re.groupindex[name.encode()]] or b"").decode()


def _span(match: Any, name: str) -> tuple[int, int]:
    return match.span(match.re.groupindex[name.encode()])


def _library_tokens() -> list[tuple[str, str]]:
    tokens = []
    for plugin, kind in _DETECT_SECRETS_PLUGINS.items():
        module, name = plugin.split(".")
        for each in getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist:
            # RE2 has no lookahead, and a backslash in a token's characters would take in the escape that follows it.
            pattern = each.pattern.replace(r"(?!\w)", "").replace(r"\\\-", r"\-").replace("{50,1024}", "{50,}")
            tokens.append((kind, f"(?i:{pattern})" if each.flags & re.IGNORECASE else pattern))
    return tokens


@cache
def _compiled() -> tuple[Any, list[tuple[Any, Shape]]]:
    import re2

    shapes = [
        Shape(_PEM, _private_key),
        # Tokens have grown longer than the patterns say, so each runs to the end of its word.
        *(_token(kind, rf"\b(?:{pattern})\w*") for kind, pattern in (*_TOKENS, *_library_tokens())),
        _in_context("password", _IN_URL, may_be_word=True),
        _in_context("token", _IN_HEADER, may_be_word=False),
        _in_context("secret", _AFTER_OPTION, may_be_word=False),
        Shape(_ASSIGNED, _assigned),
        Shape(_IN_MARKDOWN, _assigned),
        Shape(_AS_URL_USER, _url_user),
        Shape(_ENV_LINE, _env_line),
        Shape(_NEAR_NAME, _near_name),
    ]
    options = re2.Options()
    options.max_mem = 64 << 20
    any_shape = re2.Set.SearchSet(options)
    for shape in shapes:
        any_shape.Add(shape.pattern.encode())
    any_shape.Compile()
    return any_shape, [(re2.compile(shape.pattern.encode()), shape) for shape in shapes]


def matches(text: str) -> list[tuple[str, int, int]]:
    """The kind and span of each, the most telling shape's first. They may overlap."""
    any_shape, shapes = _compiled()
    one_byte_each = text.encode("ascii", "replace")
    present = (shapes[index] for index in sorted(any_shape.Match(one_byte_each) or ()))
    spans = [found for regex, shape in present for each in regex.finditer(one_byte_each) if (found := shape.read(each))]
    return [*spans, *_key_parts(text)] if "PRIVATE KEY" in text else spans
