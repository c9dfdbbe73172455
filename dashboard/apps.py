from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.db import transaction
from django.db.models.signals import post_delete, post_save

from dashboard.runtime import bus


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        for signal in (post_save, post_delete):
            signal.connect(_recheck_sockets, sender=settings.AUTH_USER_MODEL)


def _recheck_sockets(**_signal: Any) -> None:
    transaction.on_commit(lambda: bus.publish(bus.ACCESS))
