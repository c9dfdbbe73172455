"""What the New session form takes over from an earlier session, and what it cannot."""

from collections.abc import Iterator, Mapping
from typing import Any

from dashboard.store.models import Session
from dashboard.trace.events import PRIMARY
from dashboard.trace.fields import Json, label, mapping, sequence, storable, text_of


def initial(earlier: Session) -> dict[str, Any]:
    cents = earlier.budget_cents
    return {
        "agent": earlier.agent_id,
        "environment": earlier.environment_id,
        "title": earlier.title,
        "message": storable(text_of(_task(earlier))),
        "budget": "" if cents is None else f"{cents // 100}.{cents % 100:02}",
    }


def differences(earlier: Session, agents: Mapping[str, Json], environments: Mapping[str, str]) -> Iterator[str]:
    """Takes the agents and environments that a session can start with."""
    if earlier.imported:
        yield "It was imported from a file, so its metadata and vaults are not carried over."
    if not earlier.agent_id:
        yield "Its agent is not known. Choose one."
    elif earlier.agent_id not in agents:
        yield f"Its agent, {earlier.agent_name}, is archived or not in this workspace. Choose another."
    elif earlier.agent_version not in (None, version := agents[earlier.agent_id].get("version")):
        yield f"It ran version {earlier.agent_version} of its agent. The new session runs version {version}."
    if not earlier.environment_id:
        yield "Its environment is not known. Choose one."
    elif earlier.environment_id not in environments:
        yield "Its environment is archived or not in this workspace. Choose another."
    if names := ", ".join(repository.name for repository in earlier.context.repositories):
        yield f"The new session starts without {names}: the API never gives a repository's token back."
    if any(mapping(each).get("type") != "github_repository" for each in sequence(earlier.data.get("resources"))):
        yield "Its mounted files and memory stores are not carried over."
    if earlier.context.vault_ids and not earlier.imported:
        yield "Its vaults are carried over only if the agent and the environment stay the same."
    if not (task := _task(earlier)):
        yield "Its first message is not stored. Type the task."
    elif any(label(mapping(block).get("type")) != "text" for block in sequence(task)):
        yield "The images and documents in its first message are not carried over."


def _task(session: Session) -> Any:
    first = session.events.filter(log=PRIMARY, type="user.message").order_by("position", "id").first()
    return first.exact.get("content") if first else None
