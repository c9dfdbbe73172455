"""The checks of `threadboard doctor`. Each stands alone, and quotes nothing that could hold a secret."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import urlsplit

import aiohttp
from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.db import DatabaseError, connection
from django.urls import reverse

from dashboard.actions.remote import gateway
from dashboard.management.base import has_pending_migrations, missing_database
from dashboard.notify import channels
from dashboard.runtime import http, network
from dashboard.store.sync import workspace
from dashboard.trace.workspace import KeyWorkspace, StoredWorkspace
from dashboard.upstream.errors import NOT_THE_API, ApiError
from dashboard.upstream.routes.workspace import identify

_TIMEOUT_SECONDS = 5
_GATEWAY_FAILURES = (502, 503, 504)


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warning", "FAILED"]
    text: str


def _key() -> Finding:
    if not gateway.has_key():
        return Finding("FAILED", "None is set, so nothing is followed. Set ANTHROPIC_API_KEY.")
    if settings.ANTHROPIC_API_KEY and settings.ANTHROPIC_AUTH_TOKEN:
        return Finding("warning", "ANTHROPIC_AUTH_TOKEN is ignored, since ANTHROPIC_API_KEY is set. Remove one.")
    if settings.ANTHROPIC_AUTH_TOKEN.startswith("sk-ant-oat") and not settings.ANTHROPIC_AUTH_TOKEN_FILE:
        return Finding("warning", "An OAuth token expires. Keep a fresh one in ANTHROPIC_AUTH_TOKEN_FILE.")
    return Finding("ok", f"{'ANTHROPIC_API_KEY' if settings.ANTHROPIC_API_KEY else 'ANTHROPIC_AUTH_TOKEN'} is set.")


def _api() -> Finding:
    if not gateway.has_key():
        return Finding("warning", "Not tried, since there is no key.")
    # With Redis the read budget lives in the database, which may be the very thing that is broken.
    redis_url, settings.REDIS_URL = settings.REDIS_URL, ""
    stored = _stored_workspace()
    try:
        seen = _identify(stored)
    except ApiError as error:
        cause = str(error).rstrip(".") + (f" [request-id {error.request_id}]" if error.request_id else "")
        if error.is_key_refusal and not cause.startswith(NOT_THE_API):
            return Finding("FAILED", f"{cause}. Check the key, and THREADBOARD_WORKSPACE_ID if you set it.")
        if error.status and not error.is_refusal:
            return Finding("FAILED", f"{cause}. Try again in a minute.")
        if error.status == 404 and settings.ANTHROPIC_BASE_URL.endswith("/v1"):
            return Finding("FAILED", f"{cause}. Take /v1 off the end of ANTHROPIC_BASE_URL.")
        return Finding("FAILED", f"{cause}. Check ANTHROPIC_BASE_URL and the network.")
    finally:
        settings.REDIS_URL = redis_url
    if mismatch := workspace.mismatch_with(stored, seen):
        return Finding("FAILED", mismatch.problem)
    return Finding("ok", "It lists the workspace's sessions.")


def _stored_workspace() -> StoredWorkspace:
    """The database's own check reports one that is missing, unusable or not migrated."""
    try:
        return StoredWorkspace() if missing_database() else workspace.stored()
    except DatabaseError:
        return StoredWorkspace()


@async_to_sync
async def _identify(stored: StoredWorkspace) -> KeyWorkspace:
    async with gateway.connected() as client:
        return await identify(client, gateway.person_priority, stored, sync_to_async(workspace.is_any_stored))


def _database() -> Finding:
    try:
        if missing := missing_database():
            return Finding("warning", missing)  # Not a failure: people run this before the first start.
        pending = has_pending_migrations()
    except DatabaseError as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        if password := connection.settings_dict["PASSWORD"]:
            cause = cause.replace(password, "[password]")
        setting = "THREADBOARD_DATA_DIR and DATABASE_URL" if connection.vendor == "sqlite" else "DATABASE_URL"
        return Finding("FAILED", f"{connection.display_name} cannot be used: {cause}. Check {setting}.")
    if pending:
        return Finding("ok", f"{connection.display_name} answers. The next start will migrate it.")
    return Finding("ok", f"{connection.display_name} answers, and is up to date.")


def _redis() -> Finding:
    if not settings.REDIS_URL:
        return Finding("ok", "Not set, which is right for one process.")
    import redis  # An optional dependency.

    try:
        with redis.Redis.from_url(
            settings.REDIS_URL, socket_timeout=_TIMEOUT_SECONDS, socket_connect_timeout=_TIMEOUT_SECONDS, retry=None
        ) as client:
            client.ping()
    except redis.AuthenticationError:
        return Finding("FAILED", "It refused the login. Check the password in REDIS_URL.")
    except redis.RedisError as error:
        return Finding("FAILED", f"It does not answer ({type(error).__name__}). Start it, or check REDIS_URL.")
    return Finding("ok", "It answers.")


def _address() -> Finding:
    if not (url := settings.THREADBOARD_URL):
        return Finding("ok", "Not set, so pages work on this machine only. Set THREADBOARD_URL to share them.")
    no_answer = f"Threadboard does not answer at {url} ({{}}). If it is running, check the name and the proxy."
    try:
        status, text = async_to_sync(_health_at)(url)
    except http.ERRORS as error:
        if problem := network.tls_problem(error):
            return Finding("FAILED", f"{url} cannot be used: {problem}")
        return Finding("warning", no_answer.format(type(error).__name__))
    except ValueError as error:
        return Finding("FAILED", str(error))
    if status in _GATEWAY_FAILURES:
        return Finding("warning", no_answer.format(f"HTTP {status}"))
    if (status, text) != (200, "ok\n"):
        cause = f"{url}/healthz gives an answer that is not Threadboard's (HTTP {status})"
        return Finding("FAILED", f"{cause}. Check THREADBOARD_URL and the proxy, and restart after a change.")
    if refusal := async_to_sync(_socket_refusal)(url):
        cause = f"{url} answers, but a WebSocket does not get through ({refusal}), so pages will not update"
        advice = "Have the proxy pass WebSockets on at /ws/, and restart if you changed THREADBOARD_URL."
        return Finding("FAILED", f"{cause}. {advice}")
    if url.startswith("http:") and urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"):
        return Finding("warning", f"{url} answers, but passwords travel to it unencrypted. Put a TLS proxy in front.")
    return Finding("ok", f"{url} answers.")


async def _health_at(url: str) -> tuple[int, str]:
    async with asyncio.timeout(_TIMEOUT_SECONDS), http.session_for(url) as session:
        answer = await session.get(f"{url}/healthz", allow_redirects=False)
        return answer.status, await answer.text(errors="replace")


async def _socket_refusal(url: str) -> str:
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS), http.session_for(url) as session:
            await session.ws_connect(f"{url}/ws/?check", origin=url)
    except aiohttp.WSServerHandshakeError as error:
        return f"HTTP {error.status}"
    except http.ERRORS as error:
        return type(error).__name__
    return ""


def _webhooks() -> Finding:
    """The service gives no sign when its webhooks are refused."""
    if not settings.THREADBOARD_URL:
        return Finding("warning", "Not tried. Set THREADBOARD_URL to the address that the service can reach.")
    url = settings.THREADBOARD_URL + reverse("webhook")
    with suppress(*http.ERRORS, ValueError):  # The check of the address names these.
        status = async_to_sync(_post_empty_webhook)(url)
        if status == 204:
            return Finding("ok", f"A signed one gets through. The Console must send them to {url}")
        if status not in _GATEWAY_FAILURES:
            advice = "The running server needs this ANTHROPIC_WEBHOOK_SIGNING_KEY, and a proxy must ask for no login."
            return Finding("FAILED", f"{url} refuses a signed one (HTTP {status}). {advice}")
    return Finding("warning", "Not tried, since Threadboard does not answer at its address.")


async def _post_empty_webhook(url: str) -> int:
    from standardwebhooks import Webhook

    now = datetime.now(UTC)
    signature = Webhook(settings.ANTHROPIC_WEBHOOK_SIGNING_KEY).sign("doctor", now, "{}")
    headers = {"webhook-id": "doctor", "webhook-timestamp": str(int(now.timestamp())), "webhook-signature": signature}
    async with asyncio.timeout(_TIMEOUT_SECONDS), http.session_for(url) as session:
        return (await session.post(url, json={}, headers=headers, allow_redirects=False)).status


def _alerts() -> Finding:
    if not (configured := channels.configured()):
        return Finding("ok", "No URLs are set. Set THREADBOARD_NOTIFY_URLS to be alerted with no browser open.")
    if problems := [f"Entry {each.name}: {problem}" for each in configured if (problem := each.check().result())]:
        return Finding("FAILED", " ".join(problems))
    return Finding("ok", "Apprise accepts every URL. Nothing was sent.")


def _sign_on() -> Finding:
    from dashboard.web.people import oidc

    try:
        oidc.check_provider()
    except oidc.ProviderError as error:
        return Finding("FAILED", f"{error} `threadboard sign_in_link NAME` lets someone in meanwhile.")
    callback = (settings.THREADBOARD_URL or "http://127.0.0.1:8000") + reverse("sign_on_callback")
    return Finding("ok", f"The provider answers, and has signing keys. It must allow the redirect URI {callback}")


CHECKS: dict[str, Callable[[], Finding]] = {
    "Key": _key,
    "API": _api,
    "Database": _database,
    "Redis": _redis,
    "Address": _address,
    **({"Webhooks": _webhooks} if settings.ANTHROPIC_WEBHOOK_SIGNING_KEY else {}),
    "Alerts": _alerts,
    **({"Sign-on": _sign_on} if settings.THREADBOARD_OIDC_ISSUER else {}),
}
