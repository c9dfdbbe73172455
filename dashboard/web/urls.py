from django.urls import include, path, register_converter

from dashboard.web.common.addresses import OpaqueId

register_converter(OpaqueId, "id")

# `steering` comes before `transcript`, which would take `sessions/new/` for a session's id.
_PACKAGES = (
    "inbox",
    "attention",
    "cards",
    "sessions",
    "steering",
    "purges",
    "transcript",
    "reports",
    "agents",
    "rules",
    "audit",
    "handover",
    "secrets",
    "people",
    "groups",
)

urlpatterns = [
    *(path("", include(f"dashboard.web.{package}.urls")) for package in _PACKAGES),
    path("", include("dashboard.web.common.workspace")),
]
