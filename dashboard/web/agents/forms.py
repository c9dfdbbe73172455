"""The forms that create agents. Limits are checked by `AgentSpec.faults`, which the JSON route shares."""

from dataclasses import dataclass, replace
from typing import Any

from django import forms
from django.http import QueryDict

from dashboard.actions.remote.writes import new_key
from dashboard.trace.dialect import Pin, version_of
from dashboard.trace.fields import Json, label
from dashboard.upstream.agent_specs import ASK, DEFAULT_TOOLS, MAX_SERVERS, POLICIES, AgentSpec, McpServer
from dashboard.upstream.starter_team import STARTER_TEAM
from dashboard.web.agents.saved_agents import saved_agents
from dashboard.web.common.forms import IdempotentActionForm

# Each posts a field, and Django refuses a form of more than a thousand.
MAX_CANDIDATES = 800
_POLICIES = [(policy, policy.capitalize()) for policy in POLICIES]
_VERSION = forms.IntegerField(
    required=False, min_value=1, error_messages=dict.fromkeys(["invalid", "min_value"], "A version is a number from 1.")
)


@dataclass(frozen=True)
class Candidate:
    """An agent that the new one could call."""

    agent_id: str
    name: str
    description: str
    latest: int | None
    version: int | str | None
    is_chosen: bool


class BasicAgentForm(IdempotentActionForm):
    """The fields that New agent shares with each member of the starter team."""

    name = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))
    model = forms.CharField(widget=forms.TextInput({"list": "models", "autocomplete": "off", "spellcheck": "false"}))
    description = forms.CharField(label="Description (optional)", required=False)
    system = forms.CharField(label="System prompt (optional)", required=False, widget=forms.Textarea({"rows": 3}))

    def __init__(self, data: QueryDict | None, initial: AgentSpec, prefix: str | None = None) -> None:
        super().__init__(data, initial={**vars(initial), "skills": " ".join(initial.skills)}, prefix=prefix)
        for tool in DEFAULT_TOOLS:
            self.fields[f"tool_{tool}"] = forms.ChoiceField(
                label=tool, choices=_POLICIES, initial=initial.tools[tool], widget=forms.RadioSelect
            )

    def tool_fields(self) -> list[forms.BoundField]:
        return [self[f"tool_{tool}"] for tool in DEFAULT_TOOLS]

    def spec(self) -> AgentSpec:
        data = self.cleaned_data
        tools = {tool: data[f"tool_{tool}"] for tool in DEFAULT_TOOLS}
        return AgentSpec(data["name"], data["model"], data["description"], data["system"], tools)


class AgentForm(BasicAgentForm):
    callable = forms.Field(required=False, widget=forms.CheckboxSelectMultiple)
    skills = forms.CharField(
        label="Skills (optional)",
        required=False,
        help_text="Ids with spaces between, such as xlsx, or skill_… for your own. ID@VERSION pins one.",
        widget=forms.TextInput({"spellcheck": "false"}),
    )

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data, AgentSpec())
        # Every row is on the page, so that a draft can refill it. CSS hides all empty rows but the first.
        for row in range(MAX_SERVERS):
            for part, words in (("name", "Name"), ("url", "URL")):
                widget = forms.TextInput({"placeholder": words, "aria-label": f"{words} of server {row + 1}"})
                self.fields[f"mcp_{row}_{part}"] = forms.CharField(required=False, widget=widget)
            select = forms.Select({"aria-label": f"Policy for the tools of server {row + 1}"})
            self.fields[f"mcp_{row}_policy"] = forms.ChoiceField(
                required=False, choices=_POLICIES, initial=ASK, widget=select
            )

    def server_rows(self) -> list[list[forms.BoundField]]:
        return [[self[f"mcp_{row}_{part}"] for part in McpServer._fields] for row in range(MAX_SERVERS)]

    def clean_callable(self) -> list[Pin]:
        return [Pin(agent_id, _VERSION.clean(version)) for agent_id, version in self._chosen_versions().items()]

    def spec(self) -> AgentSpec:
        data = self.cleaned_data
        servers = [McpServer(*(data[field.name] for field in row)) for row in self.server_rows()]
        return replace(
            super().spec(),
            mcp_servers=[server for server in servers if server.name or server.url],
            skills=data["skills"].replace(",", " ").split(),
            roster=data["callable"],
        )

    def candidates(self, agents: list[Json]) -> list[Candidate]:
        """The agents that can be called, after any that were chosen and are no longer listed."""
        chosen = self._chosen_versions()
        offered = [
            Candidate(
                agent_id := agent.profile.agent_id,
                agent.profile.speaker.name,
                agent.description,
                latest=version_of(agent.data),
                version=chosen.get(agent_id, version_of(agent.data)),
                is_chosen=agent_id in chosen,
            )
            for agent in saved_agents(agents[:MAX_CANDIDATES])
            if not agent.delegation
        ]
        unlisted = sorted(chosen.keys() - {candidate.agent_id for candidate in offered})
        return [Candidate(each, label(each), "", None, chosen[each], is_chosen=True) for each in unlisted] + offered

    def _chosen_versions(self) -> dict[str, str]:
        return {agent_id: self.data.get(f"version_{agent_id}", "") for agent_id in self["callable"].value() or ()}


class TeamForm(IdempotentActionForm):
    # Marks the agents, so that another try finds them. A text input, because drafts leave out type="hidden".
    team = forms.SlugField(max_length=64, initial=new_key, widget=forms.TextInput({"hidden": True}))

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data)
        self.members = {role: BasicAgentForm(data, spec, prefix=role) for role, spec in STARTER_TEAM.items()}

    def clean(self) -> dict[str, Any]:
        if "team" in self.errors:
            raise forms.ValidationError("Nothing was created. Open this page again from Agents.")
        if not all(member.is_valid() for member in self.members.values()):
            raise forms.ValidationError("Nothing was created. Correct the marked fields.")
        return super().clean()
