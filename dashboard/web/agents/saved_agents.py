"""A saved agent as its pages describe it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from dashboard.store.statistics.tokens import Tokens
from dashboard.trace.dialect import Delegation, Pin, delegation_of
from dashboard.trace.fields import Json, label, mapping, moment, sequence
from dashboard.web.common.participants import Speaker
from dashboard.web.transcript.profiles import Permission, Profile


@dataclass(frozen=True)
class Member:
    pin: Pin
    latest: "SavedAgent | None"
    """None if it is archived, or was not among the agents that were read."""

    @property
    def is_behind(self) -> bool:
        return self.latest is not None and self.pin.version not in (None, self.latest.profile.version)


@dataclass(frozen=True)
class SavedAgent:
    data: Json
    others: Mapping[str, Json]
    """The latest version of each agent that was read, by id."""

    @cached_property
    def profile(self) -> Profile:
        return Profile(Speaker(label(self.data.get("name")) or "Unnamed"), None, self.data, Tokens())

    @property
    def description(self) -> str:
        return label(self.data.get("description"))

    @property
    def saved_at(self) -> datetime | None:
        return moment(self.data.get("updated_at"))

    @property
    def unasked(self) -> list[Permission]:
        """Tools that run without asking. An unknown policy counts as one, since it may not ask."""
        return [permission for permission in self.profile.permissions if permission.policy not in ("Asks", "Off")]

    @property
    def asking(self) -> list[Permission]:
        return [permission for permission in self.profile.permissions if permission.policy == "Asks"]

    @property
    def off(self) -> list[Permission]:
        return [permission for permission in self.profile.permissions if permission.policy == "Off"]

    @property
    def mcp_servers(self) -> list[tuple[str, str]]:
        servers = map(mapping, sequence(self.data.get("mcp_servers")))
        return [(label(server.get("name")), label(server.get("url"))) for server in servers]

    @property
    def skills(self) -> list[tuple[str, str]]:
        skills = map(mapping, sequence(self.data.get("skills")))
        return [(label(skill.get("skill_id")), label(skill.get("version"))) for skill in skills]

    @cached_property
    def delegation(self) -> Delegation | None:
        return delegation_of(self.data)

    @property
    def members(self) -> list[Member]:
        return [
            Member(pin, SavedAgent(self.others[pin.agent_id], {}) if pin.agent_id in self.others else None)
            for pin in (self.delegation.roster if self.delegation else ())
        ]


def saved_agents(agents: list[Json]) -> list[SavedAgent]:
    """Coordinators first, and then by name."""
    by_id = {agent["id"]: agent for agent in agents}
    described = (SavedAgent(agent, by_id) for agent in agents)
    return sorted(described, key=lambda agent: (agent.delegation is None, agent.profile.speaker.name.casefold()))
