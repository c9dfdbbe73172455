"""The links in the top bar."""

from dataclasses import dataclass

from django.http import HttpRequest

from dashboard.actions.permissions import Permission, may
from dashboard.web.common.addresses import path_of
from dashboard.web.common.scope import SCOPE_FILTERS, ScopedFilterForm

_SECTIONS = {
    "Inbox": "inbox",
    "Sessions": "sessions",
    "Overview": "overview",
    "Agents": "agents",
    "Rules": "rules",
    "Audit": "audit",
}
_SECTION_OF = {"calls": "sessions", "import": "sessions"}
_SCOPED = ("inbox", "sessions", "overview")
_OWN_PAGES = {"Password and tokens": "account", "Alerts": "alerts"}
_ADMIN_PAGES = {"People": "people", "Thresholds": "thresholds"}


@dataclass(frozen=True)
class Link:
    name: str
    path: str
    is_current: bool


def context(request: HttpRequest) -> dict[str, object]:
    """The values are functions, so that a fragment, which has no top bar, does not pay for them."""

    def links(url_names: dict[str, str]) -> list[Link]:
        first_part = request.path.split("/")[1]
        section = _SECTION_OF.get(first_part, first_part)
        paths = {name: (path_of(page), scope() if page in _SCOPED else "") for name, page in url_names.items()}
        return [Link(name, path + query, path.strip("/") == section) for name, (path, query) in paths.items()]

    def scope() -> str:
        """A filter by environment or metadata goes along to the other pages that have it."""
        if request.GET.keys().isdisjoint(SCOPE_FILTERS):
            return ""
        form = ScopedFilterForm(request.GET)
        return f"?{form.scope_address}" if form.is_valid() and form.scope else ""

    def account_pages() -> list[Link]:
        return links(_OWN_PAGES | (_ADMIN_PAGES if may(request.user, Permission.MANAGE_PEOPLE) else {}))

    return {
        "sections": lambda: links(_SECTIONS),
        "account_pages": account_pages,
        "can_freeze": lambda: may(request.user, Permission.FREEZE),
    }
