"""Vaults, and the repositories that a session mounts."""

from dashboard.simulator.state.world import World
from dashboard.simulator.wire import ApiError, Json, checked, checked_metadata, format_stamp, new_id, type_of


def create_vault(world: World, body: object) -> Json:
    fields = checked(body, "body", {"display_name": str}, {"metadata": dict})
    vault: Json = {
        "id": new_id("vlt"),
        "type": "vault",
        "display_name": fields["display_name"],
        "metadata": checked_metadata(fields.get("metadata")),
        "archived_at": None,
        **_stamps(world),
    }
    world.vaults[vault["id"]] = vault
    world.workspace_changed = True
    return vault


def find_vault(world: World, vault_id: str) -> Json:
    if vault_id not in world.vaults:
        raise ApiError(404, f"Vault not found: {vault_id}")
    return world.vaults[vault_id]


def mounted(world: World, resources: list[Json]) -> list[Json]:
    """As a session returns them, which is without their tokens. Files and memory stores are not simulated."""
    return [
        _repository(world, resource, f"resources[{index}]")
        for index, resource in enumerate(resources)
        if type_of(resource, f"resources[{index}]", "github_repository", "file", "memory_store") == "github_repository"
    ]


def _repository(world: World, resource: Json, path: str) -> Json:
    optional = {"authorization_token": str, "checkout": dict, "mount_path": str}
    url = checked(resource, path, {"type": str, "url": str}, optional)["url"]
    return {
        "id": new_id("sesrsc"),
        "type": "github_repository",
        "url": url,
        "mount_path": resource.get("mount_path") or f"/workspace/{url.rpartition('/')[2]}",
        "checkout": resource.get("checkout"),
        **_stamps(world),
    }


def _stamps(world: World) -> Json:
    return dict.fromkeys(("created_at", "updated_at"), format_stamp(world.clock.now))
