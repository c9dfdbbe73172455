"""What a session was given to work with: its metadata, repositories and vaults, and its environment's network."""

from dataclasses import asdict, dataclass, field
from typing import Any

from dashboard.trace.fields import Json, encode, label, mapping, sequence, storable

MAX_KEY_LENGTH = 64
MAX_VALUE_LENGTH = 512
MAX_PAIRS = 100
"""The API allows 16, but an imported file can hold anything."""
OPEN_NETWORK = "open network"

_NETWORK_FLAGS = {"allow_package_managers": "package registries", "allow_mcp_servers": "MCP servers"}


@dataclass(frozen=True)
class Repository:
    url: str
    checkout: str
    """A branch or a commit. Empty for the default branch."""

    @property
    def name(self) -> str:
        return self.url.removeprefix("https://github.com/")


@dataclass(frozen=True)
class Context:
    metadata: dict[str, str] = field(default_factory=dict)
    repositories: tuple[Repository, ...] = ()
    vault_ids: tuple[str, ...] = ()

    @classmethod
    def of(cls, session: Json) -> "Context":
        resources = map(mapping, sequence(session.get("resources")))
        return cls(
            metadata_of(session),
            tuple(_repository(each) for each in resources if each.get("type") == "github_repository"),
            tuple(filter(None, map(label, sequence(session.get("vault_ids"))))),
        )

    @classmethod
    def from_stored(cls, data: Json) -> "Context":
        repositories = tuple(Repository(**each) for each in data.get("repositories", ()))
        return cls(data.get("metadata", {}), repositories, tuple(data.get("vault_ids", ())))

    def stored(self) -> str:
        return encode({name: value for name, value in asdict(self).items() if value})


def metadata_of(data: Json) -> dict[str, str]:
    """Of a session, or of the event that updates one. Cut to the API's limits, within which an index can hold it."""
    pairs = [(key, value) for key, value in mapping(data.get("metadata")).items() if isinstance(value, str)]
    return {storable(key)[:MAX_KEY_LENGTH]: storable(value)[:MAX_VALUE_LENGTH] for key, value in pairs[:MAX_PAIRS]}


def columns_of(session: Json) -> dict[str, Any]:
    agent = mapping(session.get("agent"))
    version = agent.get("version")
    return {
        "environment_id": label(session.get("environment_id")),
        "agent_id": label(agent.get("id")),
        "agent_version": version if type(version) is int and 0 <= version < 2**31 else None,
        "deployment_id": label(session.get("deployment_id")),
    }


def _repository(resource: Json) -> Repository:
    checkout = mapping(resource.get("checkout"))
    return Repository(label(resource.get("url")), label(checkout.get("name")) or label(checkout.get("sha"))[:12])


def networking_of(environment: Json) -> Json:
    config = mapping(environment.get("config"))
    return {"type": "self_hosted"} if config.get("type") == "self_hosted" else mapping(config.get("networking"))


def describe_network(networking: Json) -> tuple[str, tuple[str, ...]]:
    """A few words, and the hosts that they count."""
    if networking.get("type") != "limited":
        words = {"unrestricted": OPEN_NETWORK, "self_hosted": "self-hosted network"}
        return words.get(label(networking.get("type")), "network unknown"), ()
    hosts = tuple(map(label, sequence(networking.get("allowed_hosts"))))
    reached = [f"{len(hosts)} hosts"] if len(hosts) > 1 else list(hosts)
    reached += [words for flag, words in _NETWORK_FLAGS.items() if networking.get(flag)]
    return f"network: {', '.join(reached)}" if reached else "no network", hosts
