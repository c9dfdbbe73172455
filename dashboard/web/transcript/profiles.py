"""What the inspector says of a thread: the agent as it was set up, and what it has used."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dashboard.store.models import Session, Thread
from dashboard.store.sessions.costs import thread_costs
from dashboard.store.statistics.tokens import Tokens, requested_tokens
from dashboard.trace.costs import ThreadCost
from dashboard.trace.dialect import version_of
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import Json, label, mapping, sequence
from dashboard.web.common.participants import Participants, Speaker

_POLICIES = {"always_allow": ("Allowed", "quiet"), "always_ask": ("Asks", "waiting"), "auto": ("Auto", "busy")}


class Permission(NamedTuple):
    name: str
    policy: str
    tone: str
    is_group: bool = False
    """True for the row that covers all of a toolset's tools with no setting of their own."""


@dataclass(frozen=True)
class Profile:
    speaker: Speaker
    thread: Thread | None
    """None for a coordinator whose thread was never listed."""
    agent: Json
    tokens: Tokens
    cost: ThreadCost | None = None

    @property
    def event_threads(self) -> set[str]:
        """The values of `Event.thread_id` that belong to this thread."""
        return _event_threads(self.thread)

    @property
    def agent_id(self) -> str:
        return label(self.agent.get("id"))

    @property
    def version(self) -> int | None:
        return version_of(self.agent)

    @property
    def model(self) -> str:
        model = self.agent.get("model")
        return label(model) or label(mapping(model).get("id"))

    @property
    def system(self) -> str:
        return system if isinstance(system := self.agent.get("system"), str) else ""

    @property
    def permissions(self) -> list[Permission]:
        return [permission for tool in sequence(self.agent.get("tools")) for permission in _permissions(mapping(tool))]


def profiles_of(session: Session) -> list[Profile]:
    """One for each thread, with the coordinator first."""
    threads = list(session.threads.order_by("pk"))
    participants, requested = Participants(session, threads), requested_tokens(session)
    costs = thread_costs(session, threads)
    lead = mapping(session.data.get("agent"))
    # The preview's threads give only their agent's name; the rest may be in the session's roster.
    roster = {label(mapping(agent).get("name")): mapping(agent) for agent in sequence(lead.get("callable_agents"))}

    def profile(thread: Thread | None, agent: Json) -> Profile:
        data = thread.data if thread else {}
        asked_for = Tokens.added(requested.get(thread_id, Tokens()) for thread_id in _event_threads(thread))
        return Profile(
            participants.speaker(thread.thread_id if thread else PRIMARY),
            thread,
            {**agent, **mapping(data.get("agent"))},
            Tokens.fullest(asked_for, Tokens.read(data.get("usage"))),
            costs[thread.key if thread else PRIMARY],
        )

    return [
        profile(next((thread for thread in threads if not thread.is_child), None), lead),
        *(profile(thread, roster.get(thread.agent_name, {})) for thread in threads if thread.is_child),
    ]


def _event_threads(thread: Thread | None) -> set[str]:
    return {thread.key, thread.thread_id} if thread else {PRIMARY}


def _permissions(tool: Json) -> Iterator[Permission]:
    kind = label(tool.get("type"))
    if kind == "custom":
        yield Permission(label(tool.get("name")), *_policy(tool, "always_allow"))
        return
    is_mcp = kind == "mcp_toolset"
    server = label(tool.get("mcp_server_name"))
    unset = "always_ask" if is_mcp else "always_allow"
    default = mapping(tool.get("default_config"))
    configs = [mapping(config) for config in sequence(tool.get("configs"))]
    for config in configs:
        settings = default | {key: value for key, value in config.items() if value is not None}
        name = label(config.get("name"))
        yield Permission(f"{server} / {name}" if is_mcp else name, *_policy(settings, unset))
    group = server or ("built-in" if kind.startswith("agent_toolset") else kind)
    yield Permission(f"{'Other' if configs else 'All'} {group} tools", *_policy(default, unset), is_group=True)


def _policy(settings: Json, unset: str) -> tuple[str, str]:
    if settings.get("enabled") is False:
        return "Off", "quiet"
    policy = label(mapping(settings.get("permission_policy")).get("type")) or unset
    return _POLICIES.get(policy, (policy, "quiet"))
