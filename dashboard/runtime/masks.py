"""Masks that say where their credential is stored, so that it can be revealed. They are signed against imitations."""

import re
from collections.abc import Collection
from typing import Any

from django.utils.crypto import salted_hmac

from dashboard.trace.secrets import Secret, replace_secrets, secrets_in

SIGNED_MASK = re.compile(r"(?:⟦|\\u27e6)([A-Za-z ]{1,30}) ([a-z]\d{1,18}n\d{1,9})s([0-9a-f]{10})(?:⟧|\\u27e7)")
"""Its groups are the kind, the place and the signature."""


def masked(value: Any, row: str, *, but: Collection[str] = ()) -> Any:
    """`row` is a letter for the table and a primary key. A place is that, and a number for each different value."""
    numbers: dict[str, int] = {}

    def signed_mask(secret: Secret) -> str | None:
        place = f"{row}n{numbers.setdefault(secret.value, len(numbers))}"
        return None if secret.value in but else f"⟦{secret.kind} {place}s{_signature(secret.kind, place)}⟧"

    return replace_secrets(value, signed_mask)


def secret_number(number: int, value: Any) -> Secret | None:
    """The credential that `masked` gave this number."""
    different = list({secret.value: secret for secret in secrets_in(value)}.values())
    return different[number] if number < len(different) else None


def is_genuine(kind: str, place: str, signature: str) -> bool:
    return signature == _signature(kind, place)


def without_places(text: str) -> str:
    """For text that is not HTML, where nothing can be clicked."""
    return SIGNED_MASK.sub(_without_place, text)


def _without_place(mask: re.Match[str]) -> str:
    return mask[0].replace(f" {mask[2]}s{mask[3]}", "") if is_genuine(*mask.groups()) else mask[0]


def _signature(kind: str, place: str) -> str:
    return salted_hmac(__name__, f"{kind} {place}", algorithm="sha256").hexdigest()[:10]
