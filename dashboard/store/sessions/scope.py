"""Narrows sessions, and anything that belongs to one, by environment and metadata."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from django.db.models import Q

from dashboard.store.database.prepared import Prepared
from dashboard.store.models import Environment, MetadataPair, Session
from dashboard.trace.context import MAX_PAIRS
from dashboard.trace.secrets import mask

MAX_SUGGESTED_PAIRS = 50
_PAIRS_SAMPLED = 500
_ENVIRONMENTS = Prepared(lambda: Session.objects.exclude(environment_id="").values_list("environment_id").distinct())
_NEWEST_PAIRS = Prepared(lambda: MetadataPair.objects.order_by("-pk").values_list("key", "value")[:_PAIRS_SAMPLED])


@dataclass(frozen=True)
class Scope:
    environment_id: str = ""
    metadata: tuple[tuple[str, str], ...] = ()
    """A session must have every pair."""

    def __bool__(self) -> bool:
        return bool(self.environment_id or self.metadata)

    def includes(self, environment_id: str, metadata: Mapping[str, str]) -> bool:
        return self.environment_id in ("", environment_id) and (
            not self.metadata or set(self.metadata) <= mask(dict(metadata)).items()
        )

    def condition(self, through: str = "") -> Q:
        """On sessions, or on the rows whose foreign key to a session is named `through`."""
        prefix = f"{through}__" if through else ""
        condition = Q(**{f"{prefix}environment_id": self.environment_id}) if self.environment_id else Q()
        for key, value in self.metadata:
            having = MetadataPair.objects.filter(key=key, value=value).values("session_id")
            condition &= Q(**{f"{prefix}id__in": having})
        return condition


def read_pairs(texts: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Reads `KEY:VALUE` texts. The message of its ValueError continues the parameter's name."""
    parts = [text.partition(":") for text in dict.fromkeys(texts) if text.strip()]
    if not all(colon for _, colon, _ in parts):
        raise ValueError("must be KEY:VALUE, such as team:payments")
    if len(parts) > MAX_PAIRS:
        raise ValueError(f"can be given at most {MAX_PAIRS} times")
    return tuple((key, value) for key, _, value in parts)


def environment_names(ids: Iterable[str]) -> dict[str, str]:
    """By id, in the order of the names. An id stands in for a name that is not known."""
    ids = set(ids) - {""}
    known = dict(Environment.objects.values_list("pk", "name")) if ids else {}
    return dict(sorted(((key, known.get(key) or key) for key in ids), key=lambda item: item[1].casefold()))


def environments_in_use() -> set[str]:
    return {environment_id for (environment_id,) in _ENVIRONMENTS.rows()}


def common_pairs() -> list[str]:
    """Of the newest sessions' metadata, as `KEY:VALUE`."""
    newest = Counter(_NEWEST_PAIRS.rows())
    return sorted(f"{key}:{value}" for (key, value), _ in newest.most_common(MAX_SUGGESTED_PAIRS) if ":" not in key)
