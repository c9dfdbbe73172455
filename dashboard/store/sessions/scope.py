"""Narrows sessions, and anything that belongs to one, by environment and metadata."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Q

from dashboard.store.models import MetadataPair
from dashboard.trace.context import MAX_PAIRS


@dataclass(frozen=True)
class Scope:
    environment_id: str = ""
    metadata: tuple[tuple[str, str], ...] = ()
    """A session must have every pair."""

    def __bool__(self) -> bool:
        return bool(self.environment_id or self.metadata)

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
