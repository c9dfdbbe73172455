"""The team that an empty workspace is offered. No member writes a file or runs a command without asking."""

from dashboard.upstream.agent_specs import DEFAULT_TOOLS, OFF, AgentSpec

LEAD = "lead"

_NO_WEB = {"web_search": OFF, "web_fetch": OFF}
_READ_ONLY = {"write": OFF, "edit": OFF, "bash": OFF}

STARTER_TEAM = {
    LEAD: AgentSpec(
        name="engineering-lead",
        model="claude-opus-5-6",
        description="Splits engineering work among specialists and sums up what they find.",
        system="You lead a small engineering team. Give each specialist one clear task with the context it needs, "
        "check their reports against each other, and end with a short summary.",
        tools=DEFAULT_TOOLS | _NO_WEB,
    ),
    "reviewer": AgentSpec(
        name="reviewer",
        description="Reviews code for correctness and security, and changes nothing.",
        system="Review the code you are given. Report the most serious problem first, and cite files and lines. "
        "You can only read.",
        tools=DEFAULT_TOOLS | _NO_WEB | _READ_ONLY,
    ),
    "tester": AgentSpec(
        name="test-writer",
        description="Writes and runs tests.",
        system="Write small tests that fail for the right reason, in the style of the project's own. Run them, "
        "and report what passed and what did not. If the network blocks a package, name the registry that you need.",
        tools=DEFAULT_TOOLS | _NO_WEB,
    ),
    "researcher": AgentSpec(
        name="researcher",
        model="claude-haiku-5-5",
        description="Gathers facts from the web.",
        system="Find primary sources, link to them, and say how sure you are. If the network blocks a site or a "
        "search finds nothing, name the hosts that you need, and do not guess.",
        # It reaches the web unasked, so it cannot read the files that a page might talk it into sending there.
        tools=DEFAULT_TOOLS | _READ_ONLY | {"read": OFF, "glob": OFF, "grep": OFF},
    ),
}
