"""Gives a scenario's session its environment, repositories, vaults and metadata, from `contexts.toml`."""

from dashboard.simulator.state import catalog, resources
from dashboard.simulator.state.model import Session
from dashboard.simulator.state.world import World
from dashboard.simulator.wire import Json

# Marks what the scenarios created, so that a user's own of the same name is left alone.
OURS = {"source": "simulator"}


def add_context(world: World, session: Session, contexts: Json, scenario: str) -> None:
    context = contexts["default"] | contexts["scenarios"].get(scenario, {})
    name = context["environment"]
    config = {"type": "cloud", "networking": contexts["environments"][name]}
    session.environment_id = (
        _ours(world.environments, "name", name)
        or catalog.create_environment(world, {"name": name, "config": config, "metadata": OURS})["id"]
    )
    session.vault_ids = [
        _ours(world.vaults, "display_name", name)
        or resources.create_vault(world, {"display_name": name, "metadata": OURS})["id"]
        for name in context["vaults"]
    ]
    repositories = [
        {"type": "github_repository", "url": f"https://github.com/{name}", "checkout": {"type": "branch", "name": ref}}
        for name, ref in context["repositories"].items()
    ]
    session.resources = resources.mounted(world, repositories)
    session.metadata |= context["metadata"]


def _ours(existing: dict[str, Json], field: str, name: str) -> str:
    return next((key for key, each in existing.items() if each["metadata"] == OURS and each[field] == name), "")
