"""The links in the top bar."""

from dataclasses import dataclass

from django.http import HttpRequest

from dashboard.web.common.roles import is_admin

_SECTIONS = {
    "Inbox": "/",
    "Sessions": "/sessions/",
    "Overview": "/overview/",
    "Agents": "/agents/",
    "Rules": "/rules/",
    "Audit": "/audit/",
}
_OWN_PAGES = {"Password and tokens": "/account/", "Alerts": "/alerts/"}
_ADMIN_PAGES = {"People": "/people/"}


@dataclass(frozen=True)
class Link:
    name: str
    path: str
    is_current: bool


def context(request: HttpRequest) -> dict[str, list[Link]]:
    def links(paths: dict[str, str]) -> list[Link]:
        section = request.path.split("/")[1]
        return [Link(name, path, path.strip("/") == section) for name, path in paths.items()]

    return {
        "sections": links(_SECTIONS),
        "account_pages": links(_OWN_PAGES | (_ADMIN_PAGES if is_admin(request) else {})),
    }
