from typing import get_args

import pytest
from anthropic.types.beta import AgentCreateParams, BetaManagedAgentsModel
from hypothesis import given
from hypothesis import strategies as st

from dashboard.trace.dialect import Delegation, Dialect, Pin, delegation_of
from dashboard.upstream.agent_specs import DEFAULT_TOOLS, MODELS, POLICIES, AgentSpec, McpServer
from tests.simulator.harness import adapter_for

names, policies = st.text("abc", min_size=1, max_size=4), st.sampled_from(POLICIES)
rosters = st.lists(st.builds(Pin, names, st.integers(1, 9)), max_size=3, unique_by=lambda pin: pin.agent_id)
specs = st.builds(
    AgentSpec,
    name=names,
    system=st.text(max_size=5),
    tools=st.fixed_dictionaries(dict.fromkeys(DEFAULT_TOOLS, policies)),
    mcp_servers=st.lists(st.builds(McpServer, names, st.just("https://example.com/mcp"), policies), max_size=1),
    skills=st.sampled_from([[], ["xlsx", "skill_01@3"]]),
    roster=rosters,
)


def checked_by_the_sdk(body):
    def drained(value):  # Pydantic checks an `Iterable` only as it is read.
        if isinstance(value, dict):
            return {key: drained(item) for key, item in value.items()}
        return value if isinstance(value, str | int) else [drained(item) for item in value]

    return drained(adapter_for(AgentCreateParams).validate_python(body, strict=True, extra="forbid"))


@given(specs)
def test_every_body_fits_the_sdks_request_type(spec):
    assert not list(spec.faults())
    body = spec.body(Dialect.CURRENT)
    assert checked_by_the_sdk(body) == body


@given(rosters.filter(bool), st.sampled_from(Dialect))
def test_a_roster_reads_back_as_itself_and_nothing_more(roster, dialect):
    assert delegation_of(dialect.roster_fields(roster)) == Delegation(tuple(roster))


def test_both_multiagent_forms_are_read_with_their_defaults():
    members = ["a", {"type": "self"}, {"type": "advisor", "model": "m"}]
    earlier = {"id": "me", "version": 2, "multiagent": {"type": "coordinator", "agents": members}}
    assert delegation_of(earlier) == Delegation((Pin("a"), Pin("me", 2)), advisor_model="m")
    bare = {"multiagent": {"type": "multiagent_20261001"}}
    assert delegation_of(bare) == Delegation((), has_inline_agents=True, has_workflows=True)


def test_the_suggested_models_are_the_sdks():
    assert set(MODELS) <= set(get_args(get_args(BetaManagedAgentsModel)[0]))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": " "}, "name is missing"),
        ({"system": "x" * 100_001}, "limit is 100,000"),
        ({"tools": {"shell": "ask"}}, "not a built-in tool"),
        ({"tools": {"bash": "yes"}}, "off, ask or allow"),
        ({"mcp_servers": [McpServer("tracker", "example.com")]}, "needs a URL"),
        ({"skills": ["xlsx@"]}, "ID@VERSION"),
    ],
)
def test_a_fault_names_its_cause(fields, cause):
    assert cause in next(AgentSpec(**{"name": "a", **fields}).faults())
