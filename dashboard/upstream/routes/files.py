"""The files that a session's agents wrote to `/mnt/session/outputs/`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dashboard.trace.fields import label, mapping, moment, sequence
from dashboard.upstream.budget import Urgency
from dashboard.upstream.client import Client, route

MAX_LISTED = 1000


@dataclass(frozen=True)
class OutputFile:
    id: str
    name: str
    size: int | None
    created_at: datetime | None
    is_downloadable: bool
    session_id: str
    """Empty for a file of the workspace that belongs to no session."""

    @classmethod
    def read(cls, value: Any) -> "OutputFile":
        data = mapping(value)
        scope, size = mapping(data.get("scope")), data.get("size_bytes")
        return cls(
            id=label(data.get("id")),
            name=label(data.get("filename")) or label(data.get("id")),
            size=size if isinstance(size, int) else None,
            created_at=moment(data.get("created_at")),
            is_downloadable=data.get("downloadable") is not False,
            session_id=label(scope.get("id")) if scope.get("type") == "session" else "",
        )

    @property
    def content_route(self) -> str:
        return route("files", self.id, "content")


async def list_files(client: Client, session_id: str, urgency: Urgency) -> tuple[list[OutputFile], bool]:
    """One page of the session's files, by name, and whether it has more."""
    page = await client.get(route("files"), urgency, {"scope_id": session_id, "limit": MAX_LISTED})
    files = [file for file in map(OutputFile.read, sequence(page.get("data"))) if file.session_id == session_id]
    return sorted(files, key=lambda file: file.name), bool(page.get("next_page"))


async def find_file(client: Client, session_id: str, file_id: str, urgency: Urgency) -> OutputFile | None:
    """None for a file that is not this session's: our key can read the whole workspace's."""
    file = OutputFile.read(await client.get(route("files", file_id), urgency))
    return file if file.session_id == session_id else None
