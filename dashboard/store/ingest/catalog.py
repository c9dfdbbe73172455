"""Stores the environments, and the names of vaults and deployments. Open pages that show one are drawn again."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.store.approvals import requests
from dashboard.store.database.transactions import writing
from dashboard.store.models import Environment, ResourceName, Session
from dashboard.store.purging.erasers import current_eraser, without_purged
from dashboard.trace.context import networking_of
from dashboard.trace.fields import Json, encode, label
from dashboard.trace.status import State


def record_environments(listed: Iterable[Json]) -> None:
    """One that is no longer listed stays, since old sessions name it."""
    if eraser := current_eraser():
        listed = map(eraser.value, listed)
    read = {label(data.get("id")): (label(data.get("name")), encode(networking_of(data))) for data in listed}
    stored = {pk: (name, raw) for pk, name, raw in Environment.objects.values_list("pk", "name", "raw_networking")}
    if changed := {pk for pk, values in read.items() if pk and stored.get(pk) != values}:
        with writing():
            for pk in changed:
                name, raw = read[pk]
                Environment(id=pk, name=name, raw_networking=raw).save()
            requests.redraw([session.pk for session in _shown() if session.environment_id in changed])


def record_names(names: dict[str, str]) -> None:
    names = {pk: without_purged(name) for pk, name in names.items()}
    stored = dict(ResourceName.objects.filter(pk__in=names).values_list("pk", "name"))
    if changed := {pk for pk, name in names.items() if stored.get(pk) != name}:
        with writing():
            for pk in changed:
                ResourceName(pk, names[pk]).save()
            requests.redraw([each.pk for each in _shown() if changed & {each.deployment_id, *each.context.vault_ids}])


def shown_resources() -> set[tuple[str, str]]:
    """The vaults and deployments that a card or an open page names: each one's route and id."""
    sessions = list(_shown().filter(~Q(deployment_id="") | ~Q(raw_context="{}")))
    vaults = {("vaults", key) for session in sessions for key in session.context.vault_ids}
    return vaults | {("deployments", session.deployment_id) for session in sessions if session.deployment_id}


def _shown() -> QuerySet[Session]:
    shown = Session.objects.filter(Q(state=State.WAITING) | Session.is_watched(timezone.now()), imported=False)
    return shown.only("environment_id", "deployment_id", "raw_context")
