"""OpenID Connect through mozilla-django-oidc. Import it only when a provider is set: it loads `cryptography`.

That library takes its endpoints from settings, and checks neither issuer nor audience. This adds discovery and both
checks. Nothing is cached, so a changed endpoint or signing key applies to the next sign-in.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast
from urllib.parse import parse_qs, quote, urlsplit

import jwt
import requests
from django.conf import settings
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from mozilla_django_oidc.auth import OIDCAuthenticationBackend
from mozilla_django_oidc.views import OIDCAuthenticationRequestView

from dashboard.actions.errors import ActionError
from dashboard.runtime import network
from dashboard.trace.fields import label, mapping

MAX_WAIT_SECONDS = 5
MAX_CLOCK_SKEW_SECONDS = 60
MAX_ATTEMPT_SECONDS = 30 * 60

_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")


class ProviderError(ActionError):
    """The message quotes no secret."""

    status = 502


def discover() -> dict[str, Any]:
    """The provider's description of itself."""
    issuer = settings.THREADBOARD_OIDC_ISSUER
    network.configure_requests()
    with _explaining_failures():
        provider = _get_json(f"{issuer}/.well-known/openid-configuration")
    if not all(label(provider.get(name)) for name in ("issuer", *_ENDPOINTS)):
        raise ProviderError(f"{issuer} is not an OpenID provider. Check THREADBOARD_OIDC_ISSUER.")
    if provider["issuer"].rstrip("/") != issuer:
        raise ProviderError(f"The provider calls itself {provider['issuer']}. Check THREADBOARD_OIDC_ISSUER.")
    endpoints = (str(provider[name]) for name in (*_ENDPOINTS, "userinfo_endpoint") if provider.get(name))
    if issuer.startswith("https:") and not all(url.startswith("https:") for url in endpoints):
        raise ProviderError("The provider names an endpoint without TLS. Check its public address.")
    return provider


def check_provider() -> None:
    provider = discover()
    with _explaining_failures():
        jwt.PyJWKSet.from_dict(_get_json(provider["jwks_uri"]))


def start(request: HttpRequest) -> HttpResponse:
    """Redirects to the provider. The session keeps the nonce, the PKCE verifier and the next page, by state."""
    response = _Redirect(discover()).get(request)
    (state,) = parse_qs(urlsplit(response.url).query)["state"]
    # The library keeps one next page for the whole session, but each tab has its own.
    request.session["oidc_states"][state]["next"] = request.session.pop("oidc_login_next")
    if not request.user.is_authenticated:
        request.session.set_expiry(MAX_ATTEMPT_SECONDS)  # Any visitor can have this row stored.
    return response


def take_attempt(request: HttpRequest) -> dict[str, Any] | None:
    """What `start` kept for the state that the provider has sent back. It can be taken once."""
    attempt = request.session.get("oidc_states", {}).pop(request.GET.get("state"), None)
    if attempt:
        request.session.save()  # Django would not save it with an answer of 5xx.
    return attempt


def verified_claims(request: HttpRequest, attempt: dict[str, Any]) -> dict[str, Any]:
    provider = discover()
    with _explaining_failures():
        return _Exchange(provider).authenticate(request, nonce=attempt["nonce"], code_verifier=attempt["code_verifier"])


class _Discovered:
    """Gives the library its settings from the provider's description."""

    def __init__(self, provider: dict[str, Any]) -> None:
        self.provider = provider
        scopes, claim = ["openid", "email", "profile"], settings.THREADBOARD_OIDC_CLAIM
        is_mapped = settings.THREADBOARD_OIDC_ROLES or settings.THREADBOARD_OIDC_GROUPS
        if is_mapped and claim in provider.get("scopes_supported", ()):
            scopes.append(claim)  # Okta and Dex send groups only when asked; others refuse a scope they do not know.
        self._settings = {
            "OIDC_OP_AUTHORIZATION_ENDPOINT": provider["authorization_endpoint"],
            "OIDC_OP_TOKEN_ENDPOINT": provider["token_endpoint"],
            "OIDC_OP_USER_ENDPOINT": provider.get("userinfo_endpoint"),
            "OIDC_OP_JWKS_ENDPOINT": provider["jwks_uri"],
            "OIDC_RP_CLIENT_ID": settings.THREADBOARD_OIDC_CLIENT_ID,
            "OIDC_RP_CLIENT_SECRET": settings.THREADBOARD_OIDC_CLIENT_SECRET,
            "OIDC_RP_SCOPES": " ".join(scopes),
            "OIDC_RP_SIGN_ALGO": "RS256",  # Makes it use the provider's published keys; `_ALGORITHMS` has the rest.
            "OIDC_AUTHENTICATION_CALLBACK_URL": "sign_on_callback",
            "OIDC_TIMEOUT": MAX_WAIT_SECONDS,
            "OIDC_USE_PKCE": True,
        }
        super().__init__()

    def get_settings(self, name: str, default: Any = None) -> Any:
        return self._settings.get(name, default)


class _Redirect(_Discovered, OIDCAuthenticationRequestView):
    def get(self, request: HttpRequest) -> HttpResponseRedirect:
        """The library adds a `?` even to an endpoint that has a query."""
        endpoint, _, query = super().get(request).url.rpartition("?")
        return HttpResponseRedirect(f"{endpoint}{'&' if '?' in endpoint else '?'}{query}")

    def get_extra_params(self, request: HttpRequest) -> dict[str, str]:
        return _public_callback()


class _Exchange(_Discovered, OIDCAuthenticationBackend):
    def get_token(self, payload: dict[str, str]) -> dict[str, Any]:
        """The library does not form-encode the id and secret for Basic authentication, as RFC 6749 2.3.1 requires."""
        data, auth = payload | _public_callback(), None
        if "client_secret_post" not in self.provider.get("token_endpoint_auth_methods_supported", ()):
            auth = quote(data["client_id"], safe=""), quote(data.pop("client_secret"), safe="")
        response = requests.post(self.OIDC_OP_TOKEN_ENDPOINT, data=data, auth=auth, timeout=MAX_WAIT_SECONDS)
        self.raise_token_response_error(response)
        return response.json()

    def get_payload_data(self, token: str, key: jwt.PyJWK) -> dict[str, Any]:
        client_id = settings.THREADBOARD_OIDC_CLIENT_ID
        claims = jwt.decode(
            token,
            key,
            _ALGORITHMS,
            options={"require": ["exp", "sub"]},
            audience=client_id,
            issuer=self.provider["issuer"],
            leeway=MAX_CLOCK_SKEW_SECONDS,
        )
        if not claims["sub"] or claims.get("azp", client_id) != client_id:
            raise jwt.InvalidTokenError("It names nobody, or is for another client")
        return claims

    def get_or_create_user(self, access_token: str, id_token: str, payload: dict[str, Any]) -> dict[str, Any]:
        """Returns the claims in place of a person, whom the library would look up by email."""
        more = self.get_userinfo(access_token, id_token, payload) if self.OIDC_OP_USER_ENDPOINT else payload
        if mapping(more).get("sub") != payload["sub"]:
            raise jwt.InvalidTokenError("Its user info is about someone else")
        return more | payload


def _public_callback() -> dict[str, str]:
    """The library takes the host from the request, which a proxy may have changed."""
    return {"redirect_uri": settings.THREADBOARD_URL + reverse("sign_on_callback")} if settings.THREADBOARD_URL else {}


def _get_json(url: str) -> dict[str, Any]:
    response = requests.get(url, timeout=MAX_WAIT_SECONDS)
    response.raise_for_status()
    return mapping(response.json())


@contextmanager
def _explaining_failures() -> Iterator[None]:
    try:
        yield
    except requests.HTTPError as error:
        response = cast(requests.Response, error.response)
        cause = f"The provider answered HTTP {response.status_code} at {response.url}."
        is_refused = response.request.method == "POST" and response.status_code < 500
        hint = " If this repeats, check THREADBOARD_OIDC_CLIENT_ID and its secret." if is_refused else ""
        raise ProviderError(cause + hint) from None
    except requests.JSONDecodeError:
        raise ProviderError("The provider's answer is not JSON. Check THREADBOARD_OIDC_ISSUER.") from None
    except requests.RequestException as error:
        if problem := network.tls_problem(error):
            raise ProviderError(f"The provider cannot be used: {problem}") from None
        raise ProviderError(f"The provider does not answer ({type(error).__name__}).") from None
    except OSError as error:  # REQUESTS_CA_BUNDLE names no file.
        raise ProviderError(f"The provider cannot be used: {error}.") from None
    except (jwt.PyJWTError, SuspiciousOperation) as error:
        raise ProviderError(f"The provider's answer cannot be trusted: {str(error).rstrip('.')}.") from None
    except KeyError as error:
        raise ProviderError(f"The provider's answer lacks {error}.") from None
