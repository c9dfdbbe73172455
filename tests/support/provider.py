"""A real OpenID provider on loopback."""

from contextlib import ExitStack

import httpx
from oidc_provider_mock import run_server_in_thread

_PLAIN_HTTP = {"trust_env": False, "verify": False}  # Loading certificates takes longer than the request.


class Provider:
    """Each start makes a new signing key, and forgets everyone's claims."""

    def __init__(self):
        self.port = 0
        self._running = ExitStack()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_error):
        self.stop()

    def start(self):
        server = self._running.enter_context(run_server_in_thread(self.port, require_nonce=True))
        self.app, self.port = server.app, server.server_port
        self.url = f"http://localhost:{self.port}"
        return self

    def stop(self):
        self._running.close()

    @property
    def settings(self):
        values = {"ISSUER": self.url, "CLIENT_ID": "threadboard", "CLIENT_SECRET": "the-client-secret"}
        return {f"THREADBOARD_OIDC_{name}": value for name, value in values.items()}

    def set_claims(self, subject, **claims):
        httpx.put(f"{self.url}/users/{subject}", json=claims, **_PLAIN_HTTP).raise_for_status()

    def authorize(self, address, **form):
        """Submits the provider's own form, and returns where it sends the browser."""
        return httpx.post(address, data=form, **_PLAIN_HTTP).headers["Location"]
