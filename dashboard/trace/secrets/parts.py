"""Masks the parts of a text. Alone, a part may hold half a credential, or lack the name that shows it to be one."""

from dashboard.trace.secrets.finding import find_secrets
from dashboard.trace.secrets.replacing import mask_of


class MaskedParts:
    def __init__(self, whole: str) -> None:
        self._whole = whole
        self._secrets = find_secrets(whole)

    def between(self, start: int, end: int) -> str:
        pieces = []
        for secret in self._secrets:
            if start < secret.end and secret.start < end:
                pieces += [self._whole[start : secret.start], mask_of(secret)]
                start = secret.end
        return "".join(pieces) + self._whole[start:end]

    def quote(self, part: str, start: int = 0) -> str:
        """Empty if the part may hold a credential and cannot be placed, as when it has lost its quotes."""
        if not self._secrets:
            return part
        found = self._whole.find(part, start)
        return self.between(found, found + len(part)) if found >= 0 else ""
