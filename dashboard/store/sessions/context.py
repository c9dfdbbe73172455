"""Where sessions run and what they can reach, with names in place of ids."""

from collections.abc import Collection
from dataclasses import dataclass, field

from django.db.models import OuterRef, Subquery

from dashboard.store.database.prepared import Prepared, slots
from dashboard.store.models import Environment, ResourceName, Session
from dashboard.trace.context import OPEN_NETWORK, Context, Repository, describe_network
from dashboard.trace.decoding import decode
from dashboard.trace.secrets import mask


def _of_environment(column: str) -> Subquery:
    return Subquery(Environment.objects.filter(pk=OuterRef("environment_id")).values(column))


_SESSIONS = Prepared(
    lambda: Session.objects.filter(pk__in=slots("ids")).values_list(
        "pk",
        "environment_id",
        "deployment_id",
        "raw_context",
        _of_environment("name"),
        _of_environment("raw_networking"),
    )
)
_NAMES = Prepared(lambda: ResourceName.objects.filter(pk__in=slots("ids")).values_list("pk", "name"))


@dataclass(frozen=True)
class SessionContext:
    environment_id: str = ""
    environment_name: str | None = ""
    """None until the environment has been read."""
    network: str = ""
    hosts: tuple[str, ...] = ()
    metadata: dict[str, str] = field(default_factory=dict)
    repositories: tuple[Repository, ...] = ()
    vaults: tuple[str, ...] = ()
    """Like `deployment`, by name where that is known, and otherwise by id."""
    deployment: str = ""

    @property
    def environment(self) -> str:
        return self.environment_name or self.environment_id

    @property
    def has_open_network(self) -> bool:
        return self.network == OPEN_NETWORK

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return sorted(mask(self.metadata).items())

    @property
    def for_rules(self) -> tuple[object, ...]:
        """All that a rule can depend on."""
        return self.environment_id, self.environment_name, *self.pairs


def contexts_of(session_ids: Collection[str]) -> dict[str, SessionContext]:
    """One query, and another if any session has a vault or a deployment. A session that is not stored has nothing."""
    rows = _SESSIONS.rows(ids=session_ids)
    given = {row[0]: Context.from_stored(decode(row[3])) for row in rows}
    named = {key for row in rows for key in (row[2], *given[row[0]].vault_ids) if key}
    names = dict(_NAMES.rows(ids=named)) if named else {}
    contexts = dict.fromkeys(session_ids, SessionContext())
    for pk, environment_id, deployment_id, _, name, networking in rows:
        network, hosts = describe_network(decode(networking or "{}"))
        contexts[pk] = SessionContext(
            environment_id=environment_id,
            environment_name=name,
            network=network,
            hosts=hosts,
            metadata=given[pk].metadata,
            repositories=given[pk].repositories,
            vaults=tuple(names.get(key) or key for key in given[pk].vault_ids),
            deployment=names.get(deployment_id) or deployment_id,
        )
    return contexts


def context_of(session_id: str) -> SessionContext:
    return contexts_of([session_id])[session_id]
